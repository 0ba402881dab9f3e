// The contracts of an event, read together. docs/events.md gives the model.
//
// This is a stage after infer, posterior_path or LiveMarkets, which read each contract alone. An event's results do
// not depend on the threads, on the order of the contracts or on the other events.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "pmbip/anchor.hpp"
#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/infer.hpp"
#include "pmbip/posterior.hpp"

namespace pmbip {

inline constexpr std::size_t kMaxContracts = 2000;  ///< In one event.

enum class EventKind : unsigned char {
  none,       ///< The contract is read alone.
  exclusive,  ///< At most one contract of the event pays.
  nested,     ///< A strike or a range of one quantity.
};

/// A market's place in its event. It pays where lower < quantity <= upper; NaN is unbounded.
struct Contract {
  std::int64_t event = 0;
  EventKind kind = EventKind::none;
  double lower = kUnknown;
  double upper = kUnknown;
};

/// What is wrong with a contract; empty if nothing is.
std::string find_fault(const Contract& contract);

/// How far siblings inform each other. Against a smooth distribution, a contract's fair log-odds have the variance
///   noise_scale * v + (base_noise + tail_noise * t) * sqrt(v) + early_noise / (its bars so far),
/// where v is the filter's variance plus half of the event's median one, and t grows from 0 as the price nears 0 or 1.
struct Siblings {
  double noise_scale = 1;
  double base_noise = 0.15;
  double tail_noise = 0.15;
  double early_noise = 0.15;
  /// Exclusive contracts move to their total in proportion to the filter's variance plus this.
  double common_noise = 0.1;

  friend bool operator==(const Siblings&, const Siblings&) = default;
};

/// When a market's first and last bars ended, and their count. Times are NaN where they are unknown.
struct Clock {
  double first = kUnknown;
  double last = kUnknown;
  std::size_t bars = 0;
};

std::vector<Clock> clocks_of(std::span<const History> histories);

/// What reading the contracts together gives, besides their own results.
struct JointForecast {
  std::vector<double> log_odds;           ///< The anchor's forecast for each result, coherent within each event.
  std::vector<std::size_t> contradicted;  ///< A market of each event whose latest prices contradict its kind.
};

/// One of an event's exclusive and exhaustive outcomes.
struct EventOutcome {
  std::int64_t event = 0;
  std::int64_t market = -1;  ///< The exclusive contract that pays on it, or -1.
  double lower = kUnknown;   ///< Infinite at an open end, and NaN where the event has no quantity.
  double upper = kUnknown;
  double probability = 0;
  double prior = 0;        ///< From the contracts' priors, read together in the same way.
  bool separated = false;  ///< The odds on the likeliest outcome against this one are over 19 to 1.
};

struct EventDistribution {
  std::vector<EventOutcome> outcomes;
  std::vector<std::size_t> contradicted;  ///< As in JointForecast.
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
};

struct EventSummaries {
  std::vector<EventSummary> rows;
  std::vector<double> quantiles;          ///< Row-major: for each row, one value for each level.
  std::vector<std::size_t> contradicted;  ///< As in JointForecast.
};

/// Markets grouped into events, which results list in the order of their codes.
///
/// An event is read as of its latest bar, and a sibling whose bars ended earlier has been idle since. Unless every
/// sibling's first bar has a time, bars are counted from each sibling's first. Invalid Evidence is left out.
class Events {
 public:
  /// For each market, a point for each bar, as from posterior_path.
  using Paths = std::span<const std::span<PathPoint>>;

  /// One contract for each market. Throws InvalidHistory for a faulty one.
  explicit Events(std::span<const Contract> contracts, const Siblings& siblings = {}, const Anchor& anchor = {});

  /// Replaces what each market's own history gave with what its event's histories give.
  JointForecast read_together(std::span<const Clock> clocks, std::span<Evidence> evidence,
                              const Execution& execution = {}) const;
  /// The same after every bar, from the siblings' bars up to it. The forecasts are listed market by market.
  JointForecast read_together(std::span<const History> histories, Paths paths, const Execution& execution = {}) const;

  // These three take results that have not been read together, and describe the anchor's forecast.
  [[nodiscard]] EventDistribution distribution(std::span<const Clock> clocks, std::span<const Evidence> evidence,
                                               const Execution& execution = {}) const;
  /// A row for each event.
  [[nodiscard]] EventSummaries summary(std::span<const Clock> clocks, std::span<const Evidence> evidence,
                                       std::span<const double> levels, const Execution& execution = {}) const;
  /// A row for each event and moment at which a bar of it ended.
  [[nodiscard]] EventSummaries summary(std::span<const History> histories, Paths paths, std::span<const double> levels,
                                       const Execution& execution = {}) const;

  [[nodiscard]] std::size_t size() const { return starts_.size() - 1; }
  /// The positions of one event's markets.
  [[nodiscard]] std::span<const std::size_t> markets(std::size_t event) const {
    return std::span(markets_).subspan(starts_[event], starts_[event + 1] - starts_[event]);
  }
  [[nodiscard]] std::span<const Contract> contracts() const { return contracts_; }
  [[nodiscard]] const Siblings& siblings() const { return siblings_; }
  [[nodiscard]] const Anchor& anchor() const { return anchor_; }

 private:
  std::vector<Contract> contracts_;
  Siblings siblings_;
  Anchor anchor_;
  std::vector<std::size_t> markets_, starts_;
};

/// Throws std::invalid_argument for a value out of range.
void validate(const Siblings& siblings);

}  // namespace pmbip
