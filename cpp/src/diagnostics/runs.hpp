// The loop over a batch for a model with no free parameter, whose markets share the SIMD lanes.
#pragma once

#include <algorithm>
#include <optional>
#include <span>
#include <vector>

#include "market/known.hpp"

namespace pmbip::detail {

/// The one tilt of a model whose log BF is that tilt times the move of the fair log-odds.
inline std::optional<double> common_tilt(const Model& model) {
  return model.dimension() == 0 ? KnownModel(model).common_tilt() : std::nullopt;
}

/// Checks the options and the histories, then calls work(team, position of a run's first market, its histories). Under
/// OnError::status, a history with a fault has no bar there.
template <class Work>
void for_each_valid_run(const Model& model, std::span<const History> histories, const Options& options,
                        const Execution& execution, const Work& work) {
  const auto& covariates = model.spec().covariates;
  validate(options);
  if (options.on_error == OnError::raise) validate(histories, covariates);
  for_each_run(histories, execution, [&](Team& team, std::size_t first, std::size_t last) {
    std::vector<History> run(last - first);
    std::ranges::transform(histories.subspan(first, run.size()), run.begin(), [&](const History& history) {
      return options.on_error == OnError::raise || find_fault(history, covariates).empty() ? history : History{};
    });
    work(team, first, std::span<const History>(run));
  });
}

}  // namespace pmbip::detail
