// Arithmetic on importance weights.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace pmbip::detail {

/// (sum w)^2 / sum w^2, over whole blocks (Kong 1992).
double effective_size(std::span<const float> weights);

/// `count` systematic picks in rising order; `offset` is a uniform in (0, 1). The weights need not sum to 1.
std::vector<std::size_t> systematic_picks(std::span<const float> weights, std::size_t count, double offset);

/// The shape k of a generalised Pareto law fitted to the largest weights. Their variance is finite below 0.5,
/// and estimates stay usable up to 0.7 (Vehtari et al. 2024, "Pareto smoothed importance sampling").
double pareto_k(std::span<const float> weights);
inline constexpr double kUsableParetoK = 0.7;

}  // namespace pmbip::detail
