// From a method's weighted points to the draws that users get.
#pragma once

#include <cstddef>

#include "paper/inference/method.hpp"
#include "pmbip/posterior.hpp"

namespace pmbip::detail {

/// At most `count` distinct draws, first in the result; any after them weigh 0. Heavy draws keep their weight
/// and light ones are resampled, which has the least variance among unbiased schemes (Fearnhead and Clifford
/// 2003). `offset` is a uniform in (0, 1).
WeightedDraws thin(const WeightedDraws& draws, std::size_t count, double offset);

/// The draws that have any weight.
ParameterDraws to_parameter_draws(const WeightedDraws& draws);

}  // namespace pmbip::detail
