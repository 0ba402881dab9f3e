#include "events/moments.hpp"

#include <algorithm>
#include <cmath>

#include "support/check.hpp"

namespace pmbip {

std::vector<Clock> clocks_of(std::span<const History> histories) {
  std::vector<Clock> clocks(histories.size());
  std::ranges::transform(histories, clocks.begin(), [](const History& history) {
    const auto& time = history.time;
    if (time.empty() || std::isnan(time[0])) return Clock{.bars = history.bars()};
    return Clock{time[0], *std::find_if(time.rbegin(), time.rend(), [](double t) { return !std::isnan(t); }),
                 history.bars()};
  });
  return clocks;
}

namespace detail {
namespace {

constexpr double kNanosecondsAContract = 400;
/// Threads take runs of events with about this many readings of a contract.
constexpr double kRunReadings = 512;

bool has_times(const History& history) { return !history.time.empty() && !std::isnan(history.time[0]); }

/// From an Evidence or a PathPoint.
template <class Result>
Member member_of(const Contract& contract, std::size_t market, std::size_t place, const Result& result, double last) {
  return {.market = market,
          .place = place,
          .lower = std::isnan(contract.lower) ? -HUGE_VAL : contract.lower,
          .upper = std::isnan(contract.upper) ? HUGE_VAL : contract.upper,
          .exclusive = contract.kind == EventKind::exclusive,
          .fair = price_to_log_odds(result.fair_price),
          .posterior = result.posterior_log_odds,
          .prior = result.posterior_log_odds - result.log_bf,
          .last = last,
          .variance = result.fair_variance};
}

/// A typical gap is the mean width of the member's bars, or of the event's if that is more.
template <class ClockOf>
void measure_idleness(Event& event, const ClockOf& clock_of) {
  Clock all{HUGE_VAL, -HUGE_VAL, 0};
  bool timed = true;
  for (const Member& member : event.members) {
    const Clock& own = clock_of(member);
    timed = timed && !std::isnan(own.first);
    all = {std::min(all.first, own.first), std::max(all.last, own.last), std::max(all.bars, own.bars)};
  }
  const auto gap = [](const Clock& c) { return (c.last - c.first) / std::max(static_cast<double>(c.bars) - 1, 1.0); };
  for (Member& member : event.members) {
    const Clock& own = clock_of(member);
    member.bars = std::max<std::size_t>(own.bars, 1);
    if (!timed) {
      member.idle = static_cast<double>(all.bars - own.bars);
    } else if (own.last < all.last) {
      member.idle = (all.last - own.last) / std::max(gap(own), gap(all));
    }
  }
}

}  // namespace

void require_results(const Events& events, std::span<const Clock> clocks, std::span<const Evidence> evidence) {
  const std::size_t count = events.contracts().size();
  require(clocks.size() == count && evidence.size() == count, count, " contracts need a clock and a result each");
}

double require_results(const Events& events, std::span<const History> histories, Events::Paths paths) {
  const std::size_t count = events.contracts().size();
  require(histories.size() == count && paths.size() == count, count, " contracts need a history and a path each");
  double bars = 0;
  for (std::size_t market = 0; market < count; ++market) {
    const std::size_t points = paths[market].size();
    const auto& time = histories[market].time;
    require(points > 0 && points == histories[market].bars() && (time.empty() || time.size() == points), "market ",
            market, ": a path needs a point for each bar");
    bars += static_cast<double>(points) / static_cast<double>(count);
  }
  return bars;
}

std::vector<std::size_t> for_each_event(const Events& events, double readings, const Execution& execution,
                                        const std::function<void(Team&, std::size_t, Event&)>& work) {
  if (events.size() == 0) return {};
  const std::size_t markets = events.contracts().size();
  const double each = readings * static_cast<double>(markets) / static_cast<double>(events.size());
  const auto length = static_cast<std::size_t>(kRunReadings / each) + 1;
  // Every market has been counted as done by now, so progress is reported only to allow cancelling.
  Execution cancellable = execution;
  if (execution.progress) cancellable.progress = [&](auto...) { return execution.progress(markets, markets); };
  Team team(cancellable);
  std::vector<char> contradicted(events.size());
  team.for_each((events.size() + length - 1) / length, kNanosecondsAContract * each * static_cast<double>(length),
                [&](std::size_t run) {
                  Event event;
                  for (std::size_t i = run * length; i < std::min((run + 1) * length, events.size()); ++i) {
                    event.contradicted = false;
                    work(team, i, event);
                    contradicted[i] = static_cast<char>(event.contradicted);
                  }
                });
  std::vector<std::size_t> found;
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (contradicted[i] != 0) found.push_back(events.markets(i).front());
  }
  return found;
}

void take_latest(Event& event, std::span<const Contract> contracts, std::span<const std::size_t> markets,
                 std::span<const Clock> clocks, std::span<const Evidence> evidence) {
  event.members.clear();
  for (std::size_t place = 0; const std::size_t market : markets) {
    const Evidence& own = evidence[market];
    if (std::isfinite(own.posterior_log_odds)) {
      event.members.push_back(member_of(contracts[market], market, place, own, own.last_log_odds));
    }
    ++place;
  }
  measure_idleness(event, [&](const Member& member) -> const Clock& { return clocks[member.market]; });
}

Moments::Moments(std::span<const Contract> contracts, std::span<const std::size_t> markets,
                 std::span<const History> histories, Events::Paths paths)
    : contracts_(contracts), paths_(paths) {
  const bool timed = std::ranges::all_of(markets, [&](std::size_t market) { return has_times(histories[market]); });
  for (const std::size_t market : markets) {
    const auto time = timed ? histories[market].time : std::span<const double>{};
    tracks_.push_back({market, time, {timed ? time[0] : 0, 0}, {.first = timed ? time[0] : kUnknown}});
  }
}

bool Moments::next(Event& event) {
  const auto now = std::ranges::min_element(tracks_, {}, &Track::upcoming)->upcoming;
  if (std::isinf(now.first)) return false;
  event.members.clear();
  for (std::size_t place = 0; place < tracks_.size(); ++place) {
    Track& track = tracks_[place];
    track.is_new = track.upcoming == now;
    if (track.is_new) {
      track.point = paths_[track.market][track.clock.bars];
      track.clock.last = now.first;
      const std::size_t bar = ++track.clock.bars;
      if (bar == paths_[track.market].size()) {
        track.upcoming = {HUGE_VAL, 0};
      } else if (!track.time.empty() && track.time[bar] > now.first) {
        track.upcoming = {track.time[bar], 0};
      } else {
        ++track.upcoming.second;
      }
    }
    if (track.clock.bars == 0) continue;
    event.members.push_back(
        member_of(contracts_[track.market], track.market, place, track.point, track.point.log_odds));
  }
  measure_idleness(event, [&](const Member& member) -> const Clock& { return tracks_[member.place].clock; });
  return true;
}

std::vector<std::size_t> bars_until(std::span<const History> histories, std::span<const std::size_t> markets,
                                    double share) {
  const bool timed = std::ranges::all_of(markets, [&](std::size_t market) { return has_times(histories[market]); });
  const auto time_of = [&](std::size_t market, std::size_t bar) {
    return timed ? histories[market].time[bar] : static_cast<double>(bar);
  };
  double first = HUGE_VAL;
  double last = -HUGE_VAL;
  for (const std::size_t market : markets) {
    first = std::min(first, time_of(market, 0));
    for (std::size_t bar = 0; bar < histories[market].bars(); ++bar) last = std::max(last, time_of(market, bar));
  }
  const double until = last - (1 - share) * (last - first);
  std::vector<std::size_t> counts;
  for (const std::size_t market : markets) {
    std::size_t& count = counts.emplace_back();
    while (count < histories[market].bars() && !(time_of(market, count) > until)) ++count;
  }
  return counts;
}

}  // namespace detail
}  // namespace pmbip
