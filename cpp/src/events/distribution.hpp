// An event's outcomes and their summary, from an Event that has been read.
#pragma once

#include <span>
#include <vector>

#include "events/event.hpp"
#include "pmbip/events.hpp"

namespace pmbip::detail {

/// The probabilities of the cells, or for a field those of the contracts by place and then of another outcome.
std::vector<double> masses(const Event& event, std::size_t places);

/// In the order of its cells, or for a field from the favourite down. `prior` holds the masses under the priors.
std::vector<EventOutcome> list_outcomes(const Event& event, std::int64_t code, std::span<const double> prior);

/// Adds a row for the event, whose outcomes these are.
void add_summary(const Event& event, std::span<const EventOutcome> outcomes, std::span<const double> levels,
                 EventSummaries& table);

}  // namespace pmbip::detail
