// How often the posterior points the wrong way, by simulation.
#pragma once

#include <span>

#include "diagnostics/identifiability/quadrature.hpp"
#include "pmbip/identifiability.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kMostSimulations = 10'000'000;

/// Sets the error rate, the expected error and the periods needed.
void simulate_error(const Truth& truth, std::span<const Period> periods, const GapOptions& gap_options,
                    const Options& options, Separation& separation, Team& team);

}  // namespace pmbip::detail
