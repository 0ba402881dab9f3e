// Stability under a model whose log BF is one tilt times the move of the fair log-odds, as the default's is.
#pragma once

#include <span>
#include <vector>

#include "pmbip/stability.hpp"

namespace pmbip::detail {

std::vector<std::vector<Sensitivity>> sensitivity_at_tilt(const Model& model, double tilt,
                                                          std::span<const History> histories, const Options& options,
                                                          const Execution& execution);

/// Expects no noise on the volumes. Leaves the result of a market that is skipped as it was.
void stability_at_tilt(const Model& model, double tilt, std::span<const History> histories,
                       const StabilityOptions& stability_options, const Options& options, const Execution& execution,
                       std::span<Stability> results);

}  // namespace pmbip::detail
