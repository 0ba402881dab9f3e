// The local sensitivity of log BF to each period.
#pragma once

#include <vector>

#include "diagnostics/sampled_posterior.hpp"
#include "pmbip/stability.hpp"

namespace pmbip::detail {

/// `posterior` is that of the history's prepared periods.
std::vector<Sensitivity> sensitivities(SampledPosterior& posterior, const History& history, const Prepared& prepared);

}  // namespace pmbip::detail
