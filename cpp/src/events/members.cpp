// Which contracts take part in an event now, how fresh each is, and what its quote and the venue say of it.
#include <algorithm>
#include <cmath>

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
