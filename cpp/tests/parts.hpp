// Models made from the lists of parts, so that a new part is tested as soon as it is in its family.
#pragma once

#include <algorithm>
#include <vector>

#include "paper/model/layout.hpp"

namespace pmbip::testing {

/// The part with a prior for each argument.
inline Part free_part(const detail::PartInfo& info) {
  Part part{std::string(info.kind)};
  for (const detail::Argument& argument : std::span(info.arguments).first(info.arity())) {
    const double lower = std::max(argument.lowest + 0.2, 0.2);
    part.parameters[std::string(argument.symbol)] =
        Prior::uniform(lower, lower + (argument.role == detail::Role::threshold ? 6 : 1));
  }
  return part;
}

inline Gate free_gate(const detail::PartInfo& info, std::size_t types) {
  Gate gate{std::string(info.kind), Omega::dirichlet(std::vector(types, 2.0))};
  for (const auto& [symbol, parameter] : free_part(info).parameters)
    gate.parameters[symbol] = std::vector(types, parameter);
  return gate;
}

/// Gives the first type a common drift, and a linear term in each part that takes one.
inline void add_covariates(ModelSpec& spec) {
  const Prior slope = Prior::uniform(-0.3, 0.3);
  spec.covariates = {{"flow", true}, {"left"}};
  TraderType& type = spec.types.front();
  type.drift.parameters["left"] = type.scale.parameters["left"] = slope;
  type.common_drift = {"linear", {{"mu", slope}, {"flow", slope}}};
  spec.gate.parameters["flow"] = std::vector<Parameter>(spec.types.size(), slope);
}

inline void draw_covariates(std::span<Period> periods) {
  detail::Random random(4);
  for (Period& period : periods) {
    for (double& value : period.named) value = random.normal();
  }
}

}  // namespace pmbip::testing
