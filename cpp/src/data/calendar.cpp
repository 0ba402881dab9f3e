#include "data/calendar.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>

#include "data/clock.hpp"
#include "support/check.hpp"

namespace pmbip::detail {
namespace {

/// Seconds since 1970 are rounded by less than this.
constexpr double kRounding = 2e-6;
/// A known result rests up to two points from 0 or 1. Before a stated event_time, only the last tick counts.
constexpr double kResting = 0.025, kLastTick = 0.0101;
/// Real sets that stop at their events end with fewer of them next to 0 or 1, and those that run on with far more.
constexpr double kFewDecided = 0.15;
constexpr std::size_t kFittingCuts = 5;
/// A date is shared if this many events have it, and one in this many.
constexpr std::size_t kMany = 10;
/// A fit that prefers the ends of the histories takes one cut, if that keeps this share of the markets.
constexpr double kNearlyAll = 0.9;

std::size_t bars_by(std::span<const double> times, double moment) {
  return std::isnan(moment) ? 0 : std::ranges::upper_bound(times, moment + kRounding) - times.begin();
}

bool is_open(std::span<const double> times, double moment) {
  if (times.empty()) return false;
  const double silence = moment - times.back();
  const auto was_longer = [&](double later, double earlier) { return later - earlier > silence + kRounding; };
  return silence <= kRounding || std::adjacent_find(times.rbegin(), times.rend(), was_longer) != times.rend();
}

/// Only a price that is held back, by a grid or by a lack of trades, can fall short of a known result. Simulated
/// histories, which come as log-odds, never are.
bool shows_result(const History& history, std::size_t bar, double distance) {
  constexpr double kFinestTick = 0.0005, kSinglePrecision = 1e-7;
  const double price = history.price_at(bar);
  const bool is_held = std::abs(std::remainder(price, kFinestTick)) < kSinglePrecision ||
                       (bar > 0 && price == history.price_at(bar - 1));
  return is_held && history.log_odds.empty() && std::abs(price - 0.5) >= 0.5 - distance;
}

/// The middle value of each of `count` equal parts of the even steps along these lives.
std::vector<double> common_ages(std::span<const double> lives, std::size_t count) {
  std::vector<double> steps;
  for (const double life : lives) {
    for (std::size_t step = 1; step <= count; ++step)
      steps.push_back(life * static_cast<double>(step) / static_cast<double>(count));
  }
  std::ranges::sort(steps);
  std::vector<double> ages;
  for (std::size_t cut = 0; cut < count; ++cut) ages.push_back(steps[cut * lives.size() + (lives.size() - 1) / 2]);
  return ages;
}

/// The event_times that many events share, in order, such as the night of an election.
std::vector<double> shared_dates(const Groups& events, std::span<const Lifetime> lifetimes) {
  std::map<double, std::size_t> counts;
  for (const auto& event : events) {
    if (const double date = lifetimes[event.front()].event; !std::isnan(date)) ++counts[date];
  }
  std::vector<double> dates;
  for (const auto& [date, count] : counts) {
    if (count >= kMany && count * kMany >= events.size()) dates.push_back(date);
  }
  return dates;
}

/// The time from the start to the close, or else to the next shared date, whether or not the event ended then.
std::optional<double> scheduled_life(const Lifetime& life, std::span<const double> dates) {
  if (life.close > life.start) return life.close - life.start;
  const auto next = std::ranges::upper_bound(dates, life.start);
  return life.is_timed && next != dates.end() ? std::optional(*next - life.start) : std::nullopt;
}

}  // namespace

Calendar::Calendar(std::span<const History> histories, std::span<const std::int64_t> events, Phase phase)
    : histories_(histories), phase_(phase), lifetimes_(histories.size()) {
  require_each_or_none(events.size(), histories.size(), "event");
  std::map<std::tuple<std::int64_t, bool, bool>, std::int64_t> codes;
  for (std::size_t i = 0; i < histories.size(); ++i) {
    const History& history = histories[i];
    const bool is_alone = events.empty() && history.contract.kind == EventKind::none;
    const auto code = is_alone ? static_cast<std::int64_t>(i) : events.empty() ? history.contract.event : events[i];
    events_.add(codes.try_emplace({code, is_alone, has_times(history)}, std::ssize(codes)).first->second, i);
    times_.push_back(bar_times(history, has_times(history)));
  }
  for (const auto& event : events_) {
    Lifetime life{.clock = static_cast<std::int64_t>(event.front()), .is_timed = has_times(histories[event.front()])};
    for (const std::size_t i : event) {
      life.start = std::fmin(life.start, times_[i].front());
      if (life.is_timed) life.event = std::fmin(life.event, histories[i].event_time.value_or(kUnknown));
    }
    for (const std::size_t i : event) {
      // That a later deadline was listed may show that the earlier ones passed.
      if (life.is_timed && times_[i].front() == life.start)
        life.close = std::fmax(life.close, histories[i].close_time.value_or(kUnknown));
      if (phase == Phase::before && !std::isnan(life.event)) times_[i].resize(bars_by(times_[i], life.event));
      if (!times_[i].empty()) life.last = std::fmax(life.last, times_[i].back());
    }
    if (phase == Phase::after) life.start = life.event + 2 * kRounding;
    for (const std::size_t i : event) lifetimes_[i] = life;
  }
  const Cut ends = at(std::vector(histories.size(), HUGE_VAL));
  const auto decided =
      std::ranges::count_if(events_, [&](const auto& event) { return ends[event.front()].is_decided; });
  shows_results_ =
      phase == Phase::after || static_cast<double>(decided) > kFewDecided * static_cast<double>(events_.size());
}

double Calendar::next_bar(std::span<const std::size_t> event, double moment) const {
  double next = kUnknown;
  for (const std::size_t i : event) {
    const auto found = std::ranges::lower_bound(times_[i], moment - kRounding);
    if (found != times_[i].end()) next = std::fmin(next, *found);
  }
  return next;
}

std::vector<Cut> Calendar::spread(std::size_t count, std::span<const std::int64_t> pools) const {
  require_each_or_none(pools.size(), histories_.size(), "pool");
  const std::vector<double> dates = phase_ == Phase::after ? std::vector<double>() : shared_dates(events_, lifetimes_);
  const auto unit_of_age = [&](const Lifetime& life) { return scheduled_life(life, dates).value_or(1); };
  std::map<std::tuple<std::int64_t, bool, bool>, std::vector<std::span<const std::size_t>>> pooled;
  for (const auto& event : events_) {
    const Lifetime& life = lifetimes_[event.front()];
    if (std::isnan(life.last - life.start) || life.last < life.start) continue;
    const bool is_scheduled = scheduled_life(life, dates).has_value();
    pooled[{pools.empty() ? 0 : pools[event.front()], life.is_timed, is_scheduled}].emplace_back(event);
  }
  std::vector moments(count, std::vector(histories_.size(), kUnknown));
  for (const auto& [key, pool] : pooled) {
    std::vector<double> lives;
    for (const auto event : pool) {
      const Lifetime& life = lifetimes_[event.front()];
      lives.push_back((life.last - life.start) / unit_of_age(life));
    }
    for (std::size_t cut = 0; const double age : common_ages(lives, count)) {
      for (const auto event : pool) {
        const Lifetime& life = lifetimes_[event.front()];
        const double moment = next_bar(event, life.start + age * unit_of_age(life));
        for (const std::size_t i : event) moments[cut][i] = moment;
      }
      ++cut;
    }
  }
  std::vector<Cut> cuts(count);
  std::ranges::transform(moments, cuts.begin(), [&](const auto& each) { return at(each); });
  return cuts;
}

std::vector<Cut> Calendar::for_fitting(bool prefers_ends, bool keeps_decided) const {
  std::vector<Cut> cuts = spread(prefers_ends ? 1 : kFittingCuts);
  for (Cut& cut : cuts) {
    for (CutPoint& market : cut) market.is_open = market.is_open && (keeps_decided || !market.is_decided);
  }
  const auto open = static_cast<double>(std::ranges::count_if(cuts.back(), &CutPoint::is_open));
  const bool is_too_few = prefers_ends && open < kNearlyAll * static_cast<double>(histories_.size());
  return is_too_few ? for_fitting(false, keeps_decided) : cuts;
}

Cut Calendar::at(std::span<const double> moments) const {
  require(moments.size() == histories_.size(), "there must be one moment for each market");
  Cut cut(moments.size());
  for (const auto& event : events_) {
    const bool is_stated = phase_ == Phase::before && !std::isnan(lifetimes_[event.front()].event);
    bool is_decided = shows_results_;
    for (const std::size_t i : event) {
      const std::size_t bars = bars_by(times_[i], moments[i]);
      cut[i] = {moments[i], static_cast<std::int64_t>(bars), is_open(times(i).first(bars), moments[i])};
      is_decided = is_decided && (bars == 0 || shows_result(histories_[i], bars - 1, is_stated ? kLastTick : kResting));
    }
    for (const std::size_t i : event) cut[i].is_decided = is_decided && cut[i].bars > 0;
  }
  return cut;
}

}  // namespace pmbip::detail
