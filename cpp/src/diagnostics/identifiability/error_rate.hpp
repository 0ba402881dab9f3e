// How often the posterior points the wrong way, by simulation.
#pragma once

#include <functional>
#include <span>

#include "diagnostics/identifiability/quadrature.hpp"
#include "pmbip/identifiability.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kMostSimulations = 10'000'000;

/// One simulated history's log BF toward the truth, over `horizon` periods. They start at period `first` of a design,
/// which repeats.
using DrawEvidence = std::function<double(std::size_t first, std::size_t horizon, Random&)>;

/// With moves from the types' laws. Keeps references to its arguments.
DrawEvidence draw_from_types(const Truth& truth, std::span<const Period> design, const Options& options, Team& team);

/// Sets the error rate, the expected error and the periods needed, for a design of so many periods.
void simulate_error(const DrawEvidence& draw, std::size_t periods, const GapOptions& gap_options, std::uint64_t seed,
                    Separation& separation, Team& team);

}  // namespace pmbip::detail
