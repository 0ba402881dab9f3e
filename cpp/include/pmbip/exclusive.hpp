// Events with several exclusive outcomes (section 6).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pmbip {

/// Probabilities that sum to one over the contracts of each event, which share a code in `events`.
///
/// Each event's log-odds get one common shift. That is the coherent forecast nearest to the given ones in the
/// sum of Kullback-Leibler divergences. Probabilities are first clipped as prices are.
std::vector<double> normalize_exclusive(std::span<const double> probabilities, std::span<const std::int64_t> events);

}  // namespace pmbip
