// From sensitivities and shifts in log BF to the records that users get.
#pragma once

#include <span>

#include "diagnostics/sampled_posterior.hpp"
#include "pmbip/stability.hpp"

namespace pmbip::detail {

inline constexpr Comparison kInvalidComparison{NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, Doubt::invalid};

/// The local figures alone.
Stability summarise(std::span<const Sensitivity> periods);

/// All but the distance and the bounds on log BF.
Comparison observe(const Evidence& evidence, const Shift& shift);

/// Adds this share of one comparison's changes, in size, to their mean.
void add_share(Comparison& mean, const Comparison& one, double share);

}  // namespace pmbip::detail
