#include "events/distribution.hpp"

#include <algorithm>
#include <cmath>

#include "events/quantity.hpp"
#include "pmbip/options.hpp"
#include "support/check.hpp"

namespace pmbip::detail {
namespace {

/// Odds at which choosing the likelier of two outcomes errs one time in twenty.
constexpr double kSeparatingOdds = 19;
/// An outcome that the priors rule out, as tied strikes do, counts as having had this chance.
constexpr double kLeastPrior = 1e-4;
/// Below this, what the exclusive contracts leave over is rounding.
constexpr double kRounding = 1e-10;

/// The edges as the contracts state them. On a grid, "above 4.1" has its edge at 4.15.
std::vector<double> stated_edges(const Event& event, std::span<const Standing> standings) {
  std::vector<double> bounds = event.edges;
  for (const Member& member : event.members) {
    const Contract& contract = standings[member.place].contract;
    if (std::isfinite(contract.lower) && contract.lower != contract.upper) bounds[member.from] = contract.lower;
    if (std::isfinite(contract.upper)) bounds[member.to] = contract.upper;
  }
  return bounds;
}

/// The contract whose bar ended last.
const Standing& latest_of(const Event& event, std::span<const Standing> standings) {
  if (!event.members.empty()) return standings[std::ranges::min_element(event.members, {}, &Member::absent)->place];
  return standings[std::ranges::max(event.withdrawn, {},
                                    [&](std::size_t place) { return standings[place].clock.last; })];
}

/// Whether any contract has a bar after the earliest event_time of them all.
bool is_after_event_time(std::span<const Standing> standings) {
  double earliest = kUnknown;
  for (const Standing& own : standings) earliest = std::fmin(earliest, own.schedule.event);
  return std::ranges::any_of(
      standings, [&](const Standing& own) { return !std::isnan(own.clock.first) && own.clock.last > earliest; });
}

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

std::vector<EventOutcome> list_outcomes(const Event& event, std::span<const Standing> standings,
                                        std::span<const double> prior) {
  if (event.members.empty() && event.withdrawn.empty()) return {};
  const Standing& latest = latest_of(event, standings);
  const EventOutcome blank{.event = latest.contract.event,
                           .probability = 1,
                           .prior = 1,
                           .status = event.members.empty() ? unsigned{Doubt::withdrawn}
                                     : event.contradicted  ? unsigned{Doubt::contradicted}
                                                           : 0U,
                           .latest_market = latest.market,
                           .latest_bar = latest.clock.bars - 1};
  if (event.members.empty()) return {blank};

  std::vector<EventOutcome> outcomes;
  const std::vector<double> mass = masses(event, standings.size());
  const std::vector<double> bounds =
      event.shape == Shape::field ? std::vector<double>() : stated_edges(event, standings);
  const double least = std::ranges::max(mass) / kSeparatingOdds;
  const auto add = [&](std::size_t j, const Member* member) {
    if (member == nullptr && event.is_exclusive() && std::max(mass[j], prior[j]) < kRounding) return;
    EventOutcome& outcome = outcomes.emplace_back(blank);
    outcome.market = member != nullptr ? static_cast<std::int64_t>(member->market) : -1;
    outcome.probability = member != nullptr ? member->probability : mass[j];
    outcome.prior = prior[j];
    outcome.separated = mass[j] < least;
    if (bounds.empty()) return;
    const bool is_point = member != nullptr && standings[member->place].contract.lower == bounds[j + 1];
    outcome.lower = bounds[is_point ? j + 1 : j];
    outcome.upper = bounds[j + 1];
    if (event.grid.holds_one_value(event.edges[j], event.edges[j + 1]))
      outcome.value = is_point ? outcome.upper : event.grid.nearest(event.edges[j + 1] - event.grid.step / 2);
  };
  if (event.shape == Shape::field) {
    for (auto member = event.members.rbegin(); member != event.members.rend(); ++member) add(member->place, &*member);
    add(standings.size(), nullptr);
    return outcomes;
  }
  auto next = event.members.begin();
  for (std::size_t j = 0; j < mass.size(); ++j) {
    const bool is_contract = event.shape == Shape::brackets && next != event.members.end() && next->from == j;
    add(j, is_contract ? &*next++ : nullptr);
  }
  return outcomes;
}

void add_summary(const Event& event, std::span<const Standing> standings, std::span<const EventOutcome> outcomes,
                 const EventQuery& query, EventSummaries& table) {
  const EventOutcome& first = outcomes.front();
  EventSummary row{.event = first.event,
                   .market = first.latest_market,
                   .bar = first.latest_bar,
                   .n_contracts = event.members.size(),
                   .status = first.status};
  for (const EventOutcome& outcome : outcomes) {
    const double log_now = std::log(std::max(outcome.probability, 1e-300));
    const double log_prior = std::log(std::max(outcome.prior, std::min(kLeastPrior, outcome.probability + 1e-300)));
    row.entropy -= outcome.probability * log_now;
    row.prior_entropy -= outcome.prior * log_prior;
    row.information_gain += outcome.probability * (log_now - log_prior);
    row.n_unseparated += outcome.separated ? 0 : 1;
  }
  row.information_gain = std::max(row.information_gain, 0.0);
  if (event.members.empty() || event.shape == Shape::field) {
    if (!event.members.empty()) row.status |= EventDoubt::no_quantity;
    table.quantiles.insert(table.quantiles.end(), query.levels.size(), kUnknown);
    table.cdf.insert(table.cdf.end(), query.values.size(), kUnknown);
  } else {
    Quantity quantity(informative_strikes(event), event.grid);
    quantity.describe(row);
    if (const auto found = query.realised.find(row.event); found != query.realised.end()) {
      row.realised = found->second.value;
      if (is_after_event_time(standings)) {
        row.status |= EventDoubt::after_event_time;
      } else {
        quantity.score(found->second, row);
      }
    }
    for (const double level : query.levels) table.quantiles.push_back(quantity.quantile(level));
    for (const double value : query.values) table.cdf.push_back(quantity.cdf(value));
    row.status |= quantity.doubts();
  }
  table.rows.push_back(row);
}

void require_levels(std::span<const double> levels) {
  for (const double level : levels)
    require(level > 0 && level < 1, "a quantile must lie strictly between 0 and 1, not ", level);
}

void require_valid(const EventQuery& query) {
  require_levels(query.levels);
  for (const double value : query.values) require(!std::isnan(value), "the values must not be missing");
  for (const auto& [event, realised] : query.realised) {
    require(std::isfinite(realised.value), "a realised value must be finite, not ", realised.value);
    require(realised.uniform >= 0 && realised.uniform <= 1, "a uniform draw must lie in [0, 1], not ",
            realised.uniform);
  }
}

}  // namespace pmbip::detail

std::string pmbip::describe_event_status(std::uint32_t status) {
  constexpr std::array kNames{"continuous",      "no_quantity", "one_strike", "open_lower_tail",
                              "open_upper_tail", "coarse",      "certain",    "after_event_time"};
  const unsigned common = status % EventDoubt::continuous;
  std::string text = common != 0 || status == 0 ? describe_status(common) : "";
  for (std::uint32_t flag = EventDoubt::continuous; const char* name : kNames) {
    if ((status & flag) != 0) text.append(text.empty() ? "" : "+").append(name);
    flag <<= 1U;
  }
  return text;
}
