// A walk over the parameters of a model's description.
#pragma once

#include <algorithm>

#include "pmbip/model.hpp"

namespace pmbip::detail {

template <class Visit>
void for_each_parameter(ModelSpec& spec, const Visit& visit) {
  for (TraderType& type : spec.types) {
    for (Part* part : {&type.drift, &type.scale, &type.noise, &type.common_drift}) {
      for (auto& [symbol, parameter] : part->parameters) visit(parameter);
    }
    if (auto& threshold = type.active_above) visit(*threshold);
  }
  for (auto& [symbol, values] : spec.gate.parameters) std::ranges::for_each(values, visit);
  for (Parameter* parameter : {&spec.dynamics.bounce, &spec.dynamics.clustering, &spec.dynamics.level}) {
    visit(*parameter);
  }
}

}  // namespace pmbip::detail
