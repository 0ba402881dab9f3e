// The gap of a model that reads the fair price and has no free parameter, in closed form.
#pragma once

#include <cstdint>
#include <span>

#include "diagnostics/identifiability/quadrature.hpp"
#include "pipeline/price_model.hpp"
#include "pmbip/identifiability.hpp"

namespace pmbip::detail {

inline bool reads_directions(const Model& model) {
  return price_model(model).filters_prices() && model.dimension() == 0;
}

/// The mean over histories that are simulated at these periods' volumes, from a price of one half.
Gap gap_of_design(const Truth& truth, std::span<const Period> periods, const GapOptions& gap_options,
                  std::uint64_t seed, Team& team);

/// As pmbip::identifiability. Leaves the result of a market that is skipped as it was.
void gaps_of_histories(const Model& model, std::span<const History> histories, std::span<const double> theta,
                       const GapOptions& gap_options, const Options& options, const Execution& execution,
                       std::span<Identifiability> results);

}  // namespace pmbip::detail
