// Events with several exclusive outcomes (section 6).
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace pmbip {

/// The codes of the events, in rising order, whose probabilities are plainly not those of exactly one winner: they sum
/// to under 0.5, or to over 1.4 once 0.03 is taken from each, as long shots rest at a tick or two.
std::vector<std::int64_t> implausible_totals(std::span<const double> probabilities,
                                             std::span<const std::int64_t> events);

/// Probabilities that sum to one over the contracts of each event, which share a code in `events`.
///
/// Each event's log-odds get one common shift. That is the coherent forecast nearest to the given ones in the
/// sum of Kullback-Leibler divergences. Probabilities are first clipped as prices are. Throws
/// std::invalid_argument for an implausible total.
std::vector<double> normalize_exclusive(std::span<const double> probabilities, std::span<const std::int64_t> events);

}  // namespace pmbip
