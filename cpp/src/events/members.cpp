// Which contracts take part in an event now, how fresh each is, and what its quote and the venue say of it.
#include <algorithm>
#include <cmath>
#include <utility>

#include "events/event.hpp"
#include "support/logistic.hpp"

namespace pmbip::detail {
namespace {

/// Siblings may take a contract this far beyond its quote, which is about what it costs to trade on the difference.
constexpr double kQuoteSlack = 0.015;
/// Once a thing has happened, its contracts trade beyond about these log-odds (a price of 0.95). For each unit by which
/// one falls short of them, the log-odds that it has happened fall by kDoubtWeight.
constexpr double kDecided = 3;
constexpr double kDoubtWeight = 4;
/// Prices are in cents, unless a quarter of those at a cent or less are under half a cent, which even the mid of a
/// quote in cents cannot be. They are then taken to be in tenths. A contract is at the floor within this many ticks, as
/// its prints may bounce to the next one.
constexpr double kCent = 0.01;
constexpr double kFloorTicks = 1.7;

/// The greatest common divisor, by Euclid's algorithm. A remainder of rounding counts as none.
double common_step(double a, double b) {
  const double rounding = 1e-9 * std::max(a, b);
  while (b > rounding) a = std::exchange(b, std::abs(std::remainder(a, b)));
  return a;
}

/// A step that is a whole number or the reciprocal of one, but for rounding, is made exact. So 4.2 - 4.1 becomes 0.1.
double tidy_step(double step) {
  const double exact = step < 1 ? 1 / std::round(1 / step) : std::round(step);
  return std::abs(exact - step) < 1e-7 * step ? exact : step;
}

double bar_width(const Clock& clock) {
  return (clock.last - clock.first) / std::max(static_cast<double>(clock.bars) - 1, 1.0);
}

double deadline_of(const Contract& contract) {
  return !contract.dated ? kUnknown : std::isfinite(contract.upper) ? contract.upper : contract.lower;
}

void settle(Member& member, bool pays) {
  member.fair = pays ? kCertain : -kCertain;
  member.least = -HUGE_VAL;
  member.most = HUGE_VAL;
  member.is_settled = true;
}

}  // namespace

void Event::take(std::span<const Standing> standings) {
  Clock all{HUGE_VAL, -HUGE_VAL, 0};
  bool timed = true;
  bool nested = false;
  for (const Standing& own : standings) {
    if (own.clock.bars == 0) continue;
    timed = timed && !std::isnan(own.clock.first);
    nested = nested || own.contract.kind == EventKind::nested;
    all = {std::min(all.first, own.clock.first), std::max(all.last, own.clock.last),
           std::max(all.bars, own.clock.bars)};
  }
  members.clear();
  withdrawn.clear();
  double least_lag = HUGE_VAL;
  for (std::size_t place = 0; place < standings.size(); ++place) {
    const Standing& own = standings[place];
    const bool is_withdrawn = own.is_withdrawn(timed ? all.last : own.clock.last);
    // Beside strikes, a contract with no bounds has no known relation to the quantity.
    if (own.clock.bars == 0 || (nested && !own.contract.is_bounded())) continue;
    if (is_withdrawn) withdrawn.push_back(place);
    if (is_withdrawn && own.contract.is_bounded()) continue;
    Member& member =
        members.emplace_back(Member{.market = own.market,
                                    .place = place,
                                    .lower = std::isnan(own.contract.lower) ? -HUGE_VAL : own.contract.lower,
                                    .upper = std::isnan(own.contract.upper) ? HUGE_VAL : own.contract.upper,
                                    .exclusive = own.contract.kind == EventKind::exclusive,
                                    .fair = std::clamp(own.fair.log_odds, -kCertain, kCertain),
                                    .posterior = own.posterior,
                                    .belief = own.fair,
                                    .bars = own.clock.bars});
    // A typical width is the mean width of the member's bars, or of the event's if that is more.
    const auto since = [&](double time) {
      return time < all.last ? (all.last - time) / std::max(bar_width(own.clock), bar_width(all)) : 0;
    };
    member.absent = std::min(timed ? since(own.clock.last) : static_cast<double>(all.bars - own.clock.bars), 1e9);
    // A withdrawal is the contract's latest news, which its siblings may have missed.
    member.lag =
        is_withdrawn && timed ? std::min(since(own.schedule.withdrawn), 1e9) : member.absent + own.fair.still_bars;
    least_lag = std::min(least_lag, member.lag);
    // A quote holds at its own bar. By the time of the next one, it bounds nothing.
    const double slack = kQuoteSlack + member.absent;
    if (own.fair.bid > slack) member.least = logit(own.fair.bid - slack);
    if (own.fair.ask < 1 - slack) member.most = logit(own.fair.ask + slack);
    if (is_withdrawn) settle(member, false);
  }
  for (Member& member : members) member.lag -= least_lag;
  if (timed) settle_deadlines(standings);
  place_on_grid(standings);
  find_floors();
}

// The grid is the finest that a contract states, and passes through any points. Points with no range between them, as
// in a rate decision, state their own grid.
void Event::place_on_grid(std::span<const Standing> standings) {
  grid = {};
  bool has_ranges = false;
  std::vector<double>& points = trial_;
  points.clear();
  for (const Member& member : members) {
    const double step = standings[member.place].contract.step;
    if (step > 0 && (grid.step == 0 || step < grid.step)) grid.step = tidy_step(step);
    if (member.lower == member.upper) points.push_back(member.lower);
    has_ranges = has_ranges || (member.lower < member.upper && std::isfinite(member.upper - member.lower));
  }
  has_points_ = !points.empty();
  if (has_points_ && (grid.step > 0 || !has_ranges)) {
    std::ranges::sort(points);
    for (const double point : points) {
      if (grid.step == 0 || std::abs(std::remainder(point - points[0], grid.step)) > Grid::kTolerance * grid.step)
        grid.step = tidy_step(common_step(point - points[0], grid.step));
    }
    if (std::abs(grid.nearest(points[0]) - points[0]) > Grid::kTolerance * grid.step) grid.origin = points[0];
  }
  for (Member& member : members) {
    member.lower = member.lower == member.upper ? grid.edge_below(member.lower) : grid.edge_above(member.lower);
    member.upper = grid.edge_above(member.upper);
    // A range that falls between two points takes the next value, and so shows as a contradiction.
    if (member.upper <= member.lower)
      member.upper = std::max(grid.edge_above(member.lower + grid.step), std::nextafter(member.lower, HUGE_VAL));
  }
}

void Event::find_floors() {
  const auto cheaper_side = [](const Member& member) { return -std::abs(member.belief.log_odds); };
  static const std::array kLimits{logit(0.45 * kCent), logit(kFloorTicks * kCent), logit(kFloorTicks * kCent / 10)};
  const auto under = [&](double limit) {
    return std::ranges::count_if(members, [&](const Member& m) { return cheaper_side(m) < limit; });
  };
  const bool is_finer = 4 * under(kLimits[0]) >= under(kLimits[1]);
  for (Member& member : members)
    member.at_floor = !member.is_settled && cheaper_side(member) < kLimits[is_finer ? 2 : 1];
}

// Once a deadline has passed, traders know whether the thing happened by then. A later contract that has traded in
// doubt since is evidence that it did not, which is weighed against the last price of the contract that expired.
void Event::settle_deadlines(std::span<const Standing> standings) {
  double shortfall = 0;
  double latest = -HUGE_VAL;
  for (const Member& member : members) {
    const Standing& own = standings[member.place];
    const double seen = own.clock.last - own.fair.still_bars * bar_width(own.clock);
    if (member.is_settled || !own.contract.dated || seen < latest) continue;
    const double happened = std::isinf(member.lower) ? member.fair : -member.fair;
    shortfall = std::max(std::exchange(latest, seen) < seen ? 0 : shortfall, kDecided - happened);
  }
  for (Member& member : members) {
    const double deadline = deadline_of(standings[member.place].contract);
    if (member.is_settled || !(latest > deadline && standings[member.place].clock.last <= deadline)) continue;
    const double sign = std::isinf(member.upper) ? -1 : 1;
    member.fair -= sign * kDoubtWeight * shortfall;
    if (shortfall > 0 && sign * member.fair < -kDecided) settle(member, sign < 0);
  }
}

}  // namespace pmbip::detail
