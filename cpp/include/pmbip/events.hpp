// An event's distribution over its outcomes, and its summary. docs/events.md and docs/quantities.md give the model.
//
// An event is the histories whose History::contract names it. It is read as of its latest bar, and a sibling whose bars
// ended earlier has been idle since. Its results depend neither on the threads, nor on the order of its contracts, nor
// on the other events. Events are listed in the order of their first contracts.
#pragma once

#include <concepts>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"

namespace pmbip {

struct Forecaster;

/// What an event's status may hold, beside Doubt::contradicted and Doubt::withdrawn. All but the first say why a number
/// is NaN.
struct EventDoubt {
  enum : std::uint32_t {
    continuous = 1U << 24U,       ///< No step is known, so the quantity was taken as continuous.
    no_quantity = 1U << 25U,      ///< The contracts are not ranges of one quantity.
    one_strike = 1U << 26U,       ///< Only one strike has a price that says anything.
    open_lower_tail = 1U << 27U,  ///< Too much probability lies below the lowest such strike.
    open_upper_tail = 1U << 28U,
    coarse = 1U << 29U,   ///< Nearly all of it lies between two neighbouring strikes, so the spread is not known.
    certain = 1U << 30U,  ///< Nearly all of it lies on one value, so the skew is not known.
    after_event_time = 1U << 31U,  ///< The prices may know the realised value, so it is not scored.
  };
};

/// "ok", or the names of the doubts joined by "+".
std::string describe_event_status(std::uint32_t status);

/// One of an event's exclusive and exhaustive outcomes.
struct EventOutcome {
  std::int64_t event = 0;
  std::int64_t market = -1;  ///< The exclusive contract that pays on it, or -1.
  double lower = kUnknown;   ///< As in a Contract, but infinite at an open end. NaN where the event has no quantity.
  double upper = kUnknown;
  double probability = 0;
  double prior = 0;                 ///< From the contracts' priors, read together in the same way.
  bool separated = false;           ///< The odds on the likeliest outcome against this one are over 19 to 1.
  std::uint32_t status = 0;         ///< The event's doubts.
  double value = kUnknown;          ///< The quantity's value, if the outcome holds just one.
  std::uint64_t moment = 0;         ///< In a path, the count of the event's earlier moments.
  std::uint64_t latest_market = 0;  ///< With `latest_bar`, a bar that ended at this moment.
  std::uint64_t latest_bar = 0;
};

/// The value that an event's quantity turned out to have.
struct Realised {
  double value = kUnknown;
  /// Places the probability integral transform within the value's own probability. Give each event an independent draw
  /// from [0, 1] for the randomised transform, which is uniform if the prices are right.
  double uniform = 0.5;
};

/// What a summary is to give, beside the moments.
struct EventQuery {
  std::vector<double> levels;                 ///< Of the quantiles.
  std::vector<double> values;                 ///< At which to give the distribution function.
  std::map<std::int64_t, Realised> realised;  ///< By event.

  EventQuery() = default;
  /// A list of levels stands for a query of the quantiles alone.
  template <std::convertible_to<std::span<const double>> Levels>
  EventQuery(const Levels& given) : levels(std::begin(given), std::end(given)) {}
};

/// An event at one moment. A number that the prices do not determine is NaN, and `status` says why.
struct EventSummary {
  std::int64_t event = 0;
  std::uint64_t market = 0;  ///< With `bar`, a bar that ended at this moment.
  std::uint64_t bar = 0;
  double mean = kUnknown;
  double sd = kUnknown;
  double skew = kUnknown;
  double lower_tail = kUnknown;  ///< The probability below the lowest informative strike, whose spread no price shows.
  double upper_tail = kUnknown;
  double realised = kUnknown;
  double surprise = kUnknown;  ///< The realised value less the mean.
  double pit = kUnknown;       ///< Its probability integral transform.
  double crps = kUnknown;      ///< The continuous ranked probability score, in the quantity's units.
  double entropy = 0;          ///< Of the outcomes, in nats.
  double prior_entropy = 0;
  double information_gain = 0;  ///< The Kullback-Leibler divergence from the prior, as in equation (19).
  std::uint64_t n_contracts = 0;
  std::uint64_t n_unseparated = 0;  ///< The likeliest outcome included.
  std::uint32_t status = 0;
};

struct EventSummaries {
  std::vector<EventSummary> rows;
  std::vector<double> quantiles;  ///< Row-major: for each row, one for each of the query's levels.
  std::vector<double> cdf;        ///< Likewise, the probability of each of its values or less.
};

// These describe a Forecaster's forecast. For a model's posterior, pass Forecaster{model}. A path has the rows of each
// moment at which posterior_path reads the event.
std::vector<EventOutcome> event_distribution(const Forecaster& forecaster, std::span<const History> histories,
                                             const Execution& execution = {});
std::vector<EventOutcome> event_distribution_path(const Forecaster& forecaster, std::span<const History> histories,
                                                  const Execution& execution = {});
EventSummaries event_summary(const Forecaster& forecaster, std::span<const History> histories, const EventQuery& query,
                             const Execution& execution = {});
EventSummaries event_summary_path(const Forecaster& forecaster, std::span<const History> histories,
                                  const EventQuery& query, const Execution& execution = {});

/// The continuous ranked probability score of a law on these values, which are in rising order.
double crps(std::span<const double> values, std::span<const double> probabilities, double realised);

}  // namespace pmbip
