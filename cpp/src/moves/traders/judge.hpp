// The parts of each trader's summary that are inferred from the bets.
#pragma once

#include <span>

#include "moves/traders/bets.hpp"

namespace pmbip::detail {

/// Sets the edge and its interval.
void estimate_edges(const Records& records, std::span<TraderSummary> traders);

/// Sets the probabilities of the types, the z-score, the q-value and the number of events.
void infer_types(const Records& records, std::span<TraderSummary> traders);

}  // namespace pmbip::detail
