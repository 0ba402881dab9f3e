// An event's distribution over its outcomes, and its summary. docs/events.md gives the model.
//
// An event is the histories whose History::contract names it. It is read as of its latest bar, and a sibling whose bars
// ended earlier has been idle since. Its results depend neither on the threads, nor on the order of its contracts, nor
// on the other events. Events are listed in the order of their first contracts.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"

namespace pmbip {

struct Forecaster;

/// One of an event's exclusive and exhaustive outcomes.
struct EventOutcome {
  std::int64_t event = 0;
  std::int64_t market = -1;  ///< The exclusive contract that pays on it, or -1.
  double lower = kUnknown;   ///< Infinite at an open end, and NaN where the event has no quantity.
  double upper = kUnknown;
  double probability = 0;
  double prior = 0;          ///< From the contracts' priors, read together in the same way.
  bool separated = false;    ///< The odds on the likeliest outcome against this one are over 19 to 1.
  std::uint32_t status = 0;  ///< The event's doubts.
};

/// An event at one moment. The first four doubles are NaN unless it has a quantity with at least two strikes.
struct EventSummary {
  std::int64_t event = 0;
  std::uint64_t market = 0;  ///< With `bar`, a bar that ended at this moment.
  std::uint64_t bar = 0;
  double mean = kUnknown;
  double sd = kUnknown;
  double lower_tail = kUnknown;  ///< The probability below the lowest strike, whose spread no price shows.
  double upper_tail = kUnknown;
  double entropy = 0;  ///< Of the outcomes, in nats.
  double prior_entropy = 0;
  double information_gain = 0;  ///< The Kullback-Leibler divergence from the prior, as in equation (19).
  std::uint64_t n_contracts = 0;
  std::uint64_t n_unseparated = 0;  ///< The likeliest outcome included.
  std::uint32_t status = 0;
};

struct EventSummaries {
  std::vector<EventSummary> rows;
  std::vector<double> quantiles;  ///< Row-major: for each row, one value for each level.
};

// These describe a Forecaster's forecast. For a model's posterior, pass Forecaster{model}.
std::vector<EventOutcome> event_distribution(const Forecaster& forecaster, std::span<const History> histories,
                                             const Execution& execution = {});
/// A row for each event, with the quantiles at these levels.
EventSummaries event_summary(const Forecaster& forecaster, std::span<const History> histories,
                             std::span<const double> levels, const Execution& execution = {});
/// A row for each moment at which posterior_path reads the event.
EventSummaries event_summary_path(const Forecaster& forecaster, std::span<const History> histories,
                                  std::span<const double> levels, const Execution& execution = {});

}  // namespace pmbip
