// Histories drawn from the model.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/model.hpp"

namespace pmbip {

/// What a simulation is conditional on. Market i has the periods offsets[i] to offsets[i + 1] of `volume`.
struct Design {
  std::span<const double> volume;
  std::span<const std::int64_t> offsets;
  std::span<const int> outcome;            ///< One for each market.
  std::span<const double> first_log_odds;  ///< One for each market.
  std::span<const double> theta;           ///< One parameter vector for all markets, or one for each.
  std::span<const Column> covariates{};    ///< Those of the model, each laid out as `volume` is.
};

/// The log-odds paths, T + 1 values for each market, one after another.
std::vector<double> simulate(const Model& model, const Design& design, std::uint64_t seed,
                             const Execution& execution = {});

}  // namespace pmbip
