// Adaptive importance sampling: rounds of draws, each from a mixture fitted to the rounds before it.
#pragma once

#include <cstddef>

#include "paper/inference/adaptation.hpp"

namespace pmbip::detail {

/// Goes on until the errors reach Options::tol, or the draws `budget`.
Marginals sample_in_rounds(const Problem& problem, AdaptiveProposal proposal, std::size_t budget, Sample* sample);

}  // namespace pmbip::detail
