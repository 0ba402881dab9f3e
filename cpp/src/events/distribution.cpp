// An event's outcomes and their summary.
#include <algorithm>
#include <cmath>

#include "events/moments.hpp"
#include "events/quantity.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// Odds at which choosing the likelier of two outcomes errs one time in twenty.
constexpr double kSeparatingOdds = 19;
/// An outcome that the priors rule out, as tied strikes do, counts as having had this chance.
constexpr double kLeastPrior = 1e-4;
/// Below this, what the exclusive contracts leave over is rounding.
constexpr double kRounding = 1e-10;

/// The probabilities of the cells, or for a field those of the contracts by place and then of another outcome.
std::vector<double> masses(const Event& event, std::size_t places) {
  std::vector<double> mass(event.shape == Shape::field ? places + 1 : event.edges.size() - 1);
  if (event.shape == Shape::field) {
    mass.back() = 1;
    for (const Member& member : event.members) mass.back() -= mass[member.place] = member.probability;
    mass.back() = std::max(mass.back(), 0.0);
  } else {
    for (std::size_t j = 0; j < mass.size(); ++j) mass[j] = event.cdf[j + 1] - event.cdf[j];
  }
  return mass;
}

/// Reads the event. Returns the masses that it would have if its prices had stayed at their priors, so that a history
/// with no news shows no gain.
std::vector<double> read_beside_prior(Event& event, std::size_t places, const Events& events) {
  std::vector<Member> now = event.members;
  for (Member& member : event.members) member.fair = member.posterior = member.last = member.prior;
  event.read(events.siblings(), events.anchor());
  std::vector<double> prior = masses(event, places);
  event.members = std::move(now);
  event.read(events.siblings(), events.anchor());
  return prior;
}

/// Of an event that has been read, in the order of its members or its cells.
void list_outcomes(const Event& event, std::int64_t code, std::size_t places, std::span<const double> prior,
                   std::vector<EventOutcome>& outcomes) {
  const std::vector<double> mass = masses(event, places);
  const double least = std::ranges::max(mass) / kSeparatingOdds;
  const auto add = [&](std::size_t j, const Member* member, double lower, double upper) {
    if (member == nullptr && event.is_exclusive() && std::max(mass[j], prior[j]) < kRounding) return;
    outcomes.push_back({code, member != nullptr ? static_cast<std::int64_t>(member->market) : -1, lower, upper,
                        member != nullptr ? member->probability : mass[j], prior[j], mass[j] < least});
  };
  outcomes.clear();
  if (event.shape == Shape::field) {
    for (auto member = event.members.rbegin(); member != event.members.rend(); ++member) {
      add(member->place, &*member, kUnknown, kUnknown);
    }
    add(places, nullptr, kUnknown, kUnknown);
    return;
  }
  auto next = event.members.begin();
  for (std::size_t j = 0; j < mass.size(); ++j) {
    const bool is_contract = event.shape == Shape::brackets && next != event.members.end() && next->from == j;
    add(j, is_contract ? &*next++ : nullptr, event.edges[j], event.edges[j + 1]);
  }
}

/// Adds rows for one event to a table.
class Summariser {
 public:
  Summariser(const Events& events, std::size_t event, std::span<const double> levels, EventSummaries& table)
      : events_(events),
        places_(events.markets(event).size()),
        code_(events.contracts()[events.markets(event).front()].event),
        levels_(levels),
        table_(table) {}

  /// Reads the event, at the moment when this bar ended.
  void add(Event& event, std::size_t market, std::size_t bar) {
    list_outcomes(event, code_, places_, read_beside_prior(event, places_, events_), outcomes_);
    EventSummary row{.event = code_, .market = market, .bar = bar, .n_contracts = event.members.size()};
    for (const EventOutcome& outcome : outcomes_) {
      const double log_now = std::log(std::max(outcome.probability, 1e-300));
      const double log_prior = std::log(std::max(outcome.prior, std::min(kLeastPrior, outcome.probability + 1e-300)));
      row.entropy -= outcome.probability * log_now;
      row.prior_entropy -= outcome.prior * log_prior;
      row.information_gain += outcome.probability * (log_now - log_prior);
      row.n_unseparated += outcome.separated ? 0 : 1;
    }
    row.information_gain = std::max(row.information_gain, 0.0);
    if (event.shape != Shape::field && event.edges.size() >= 4) {
      const std::size_t strikes = event.edges.size() - 2;
      const Quantity quantity(std::span(event.edges).subspan(1, strikes), std::span(event.cdf).subspan(1, strikes));
      std::tie(row.mean, row.sd) = quantity.mean_and_sd();
      row.lower_tail = event.cdf[1];
      row.upper_tail = 1 - event.cdf[strikes];
      for (const double level : levels_) table_.quantiles.push_back(quantity.quantile(level));
    } else {
      table_.quantiles.insert(table_.quantiles.end(), levels_.size(), kUnknown);
    }
    table_.rows.push_back(row);
  }

 private:
  const Events& events_;
  std::size_t places_;
  std::int64_t code_;
  std::span<const double> levels_;
  EventSummaries& table_;
  std::vector<EventOutcome> outcomes_;
};

/// The rows that work(team, the event's position, an Event, its Summariser) adds for each event.
template <class Work>
EventSummaries summarise(const Events& events, std::span<const double> levels, double readings,
                         const Execution& execution, const Work& work) {
  for (const double level : levels) {
    require(level > 0 && level < 1, "a quantile must lie strictly between 0 and 1, not ", level);
  }
  std::vector<EventSummaries> parts(events.size());
  EventSummaries table;
  table.contradicted = for_each_event(events, 2 * readings, execution, [&](Team& team, std::size_t i, Event& event) {
    Summariser summariser(events, i, levels, parts[i]);
    work(team, i, event, summariser);
  });
  for (const EventSummaries& part : parts) {
    table.rows.insert(table.rows.end(), part.rows.begin(), part.rows.end());
    table.quantiles.insert(table.quantiles.end(), part.quantiles.begin(), part.quantiles.end());
  }
  return table;
}

}  // namespace

EventDistribution Events::distribution(std::span<const Clock> clocks, std::span<const Evidence> evidence,
                                       const Execution& execution) const {
  require_results(*this, clocks, evidence);
  std::vector<std::vector<EventOutcome>> parts(size());
  EventDistribution found;
  found.contradicted = for_each_event(*this, 2, execution, [&](Team& /*team*/, std::size_t i, Event& event) {
    take_latest(event, contracts_, markets(i), clocks, evidence);
    if (event.members.empty()) return;
    const std::size_t places = markets(i).size();
    list_outcomes(event, contracts_[markets(i).front()].event, places, read_beside_prior(event, places, *this),
                  parts[i]);
  });
  for (const auto& part : parts) found.outcomes.insert(found.outcomes.end(), part.begin(), part.end());
  return found;
}

EventSummaries Events::summary(std::span<const Clock> clocks, std::span<const Evidence> evidence,
                               std::span<const double> levels, const Execution& execution) const {
  require_results(*this, clocks, evidence);
  const auto work = [&](Team& /*team*/, std::size_t i, Event& event, Summariser& summariser) {
    take_latest(event, contracts_, markets(i), clocks, evidence);
    if (event.members.empty()) return;
    const std::size_t latest = std::ranges::min_element(event.members, {}, &Member::idle)->market;
    summariser.add(event, latest, clocks[latest].bars - 1);
  };
  return summarise(*this, levels, 1, execution, work);
}

EventSummaries Events::summary(std::span<const History> histories, Paths paths, std::span<const double> levels,
                               const Execution& execution) const {
  const auto work = [&](Team& team, std::size_t i, Event& event, Summariser& summariser) {
    for (Moments moments(contracts_, markets(i), histories, paths); moments.next(event); team.check()) {
      const Member& latest = *std::ranges::find_if(event.members, [&](const Member& m) { return moments.is_new(m); });
      summariser.add(event, latest.market, moments.bar(latest));
    }
  };
  return summarise(*this, levels, require_results(*this, histories, paths), execution, work);
}

}  // namespace pmbip
