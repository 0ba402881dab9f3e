// Rounds of importance sampling, each from a proposal fitted to the rounds before it.
#pragma once

#include <cstddef>

#include "inference/pilot.hpp"

namespace pmbip::detail {

/// Goes on until the errors reach Options::tol, or the draws `budget`.
Marginals sample_in_rounds(const Problem& problem, Pilot pilot, std::size_t budget, Sample* sample);

}  // namespace pmbip::detail
