#include "events/distribution.hpp"

#include <algorithm>
#include <cmath>

#include "events/quantity.hpp"
#include "pmbip/options.hpp"

namespace pmbip::detail {
namespace {

/// Odds at which choosing the likelier of two outcomes errs one time in twenty.
constexpr double kSeparatingOdds = 19;
/// An outcome that the priors rule out, as tied strikes do, counts as having had this chance.
constexpr double kLeastPrior = 1e-4;
/// Below this, what the exclusive contracts leave over is rounding.
constexpr double kRounding = 1e-10;

}  // namespace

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

std::vector<EventOutcome> list_outcomes(const Event& event, std::int64_t code, std::span<const double> prior) {
  const std::size_t places = prior.size() - 1;
  std::vector<EventOutcome> outcomes;
  const std::vector<double> mass = masses(event, places);
  const double least = std::ranges::max(mass) / kSeparatingOdds;
  const auto add = [&](std::size_t j, const Member* member, double lower, double upper) {
    if (member == nullptr && event.is_exclusive() && std::max(mass[j], prior[j]) < kRounding) return;
    outcomes.push_back({code, member != nullptr ? static_cast<std::int64_t>(member->market) : -1, lower, upper,
                        member != nullptr ? member->probability : mass[j], prior[j], mass[j] < least,
                        event.contradicted ? unsigned{Doubt::contradicted} : 0U});
  };
  if (event.shape == Shape::field) {
    for (auto member = event.members.rbegin(); member != event.members.rend(); ++member) {
      add(member->place, &*member, kUnknown, kUnknown);
    }
    add(places, nullptr, kUnknown, kUnknown);
    return outcomes;
  }
  auto next = event.members.begin();
  for (std::size_t j = 0; j < mass.size(); ++j) {
    const bool is_contract = event.shape == Shape::brackets && next != event.members.end() && next->from == j;
    add(j, is_contract ? &*next++ : nullptr, event.edges[j], event.edges[j + 1]);
  }
  return outcomes;
}

void add_summary(const Event& event, std::span<const EventOutcome> outcomes, std::span<const double> levels,
                 EventSummaries& table) {
  EventSummary row{
      .event = outcomes.front().event, .n_contracts = event.members.size(), .status = outcomes.front().status};
  for (const EventOutcome& outcome : outcomes) {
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
    for (const double level : levels) table.quantiles.push_back(quantity.quantile(level));
  } else {
    table.quantiles.insert(table.quantiles.end(), levels.size(), kUnknown);
  }
  table.rows.push_back(row);
}

}  // namespace pmbip::detail
