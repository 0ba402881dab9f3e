// An event's outcomes and their summary, from an Event that has been read.
#pragma once

#include <span>
#include <vector>

#include "events/event.hpp"
#include "pmbip/events.hpp"

namespace pmbip::detail {

/// The probabilities of the cells, or for a field those of the contracts by place and then of another outcome.
std::vector<double> masses(const Event& event, std::size_t places);

/// In the order of its cells, or for a field from the favourite down. `prior` holds the masses under the priors. An
/// event whose contracts have all been withdrawn has one outcome, which is none of them.
std::vector<EventOutcome> list_outcomes(const Event& event, std::span<const Standing> standings,
                                        std::span<const double> prior);

/// Adds a row for the event, whose contracts and outcomes these are.
void add_summary(const Event& event, std::span<const Standing> standings, std::span<const EventOutcome> outcomes,
                 const EventQuery& query, EventSummaries& table);

/// Throws std::invalid_argument for a level or a value that has no answer.
void require_valid(const EventQuery& query);
void require_levels(std::span<const double> levels);

}  // namespace pmbip::detail
