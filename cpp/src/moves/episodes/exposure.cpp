#include "moves/episodes/exposure.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "data/clock.hpp"
#include "data/groups.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;
using Eigen::ArrayXf;
using Eigen::Index;

constexpr std::int64_t kHours = 24;
constexpr double kSecondsAnHour = 3600;
/// Each hour of the day starts with this many observations of usual activity.
constexpr float kPriorHours = 3;
/// No trade counts as more than this many times its market's mean.
constexpr float kMostActivity = 100;
/// Activity is summed as whole multiples of this, so that the order of the markets cannot change a sum.
constexpr float kUnit = 1.0F / 4096;
constexpr double kNanosecondsAMarket = 3000;

/// Squared moves and volume, in that order.
using Counts = Eigen::Array<std::int64_t, 2, 1>;
using Factors = Eigen::Array2f;

/// One market on the venue's clock.
struct Timeline {
  bool has_times = false;
  ArrayXd time;                                            ///< Of each trade.
  Eigen::Array<std::int64_t, 2, Eigen::Dynamic> activity;  ///< Each move's, over its exposure and its market's mean.

  Timeline() = default;
  Timeline(const History& history, const Trades& trades, bool timed) : time(trades.level.size()) {
    const std::vector<double> times = bar_times(history, timed);
    std::ranges::transform(trades.bar, time.begin(), [&](std::size_t bar) { return times[bar]; });
    has_times = timed && (time.abs() < 1e15).all();
  }

  void measure(const Trades& trades, const Exposure& exposure) {
    activity.resize(2, trades.size());
    const auto put = [&](Index row, const ArrayXf& values) {
      const float mean = values.mean();
      for (Index i = 0; i < values.size(); ++i) {
        activity(row, i) =
            static_cast<std::int64_t>((mean > 0 ? std::min(values[i] / mean, kMostActivity) : 1) / kUnit);
      }
    };
    put(0, trades.moves().square() / exposure.variance);
    put(1, trades.volume.size() > 0 ? ArrayXf(trades.volume / exposure.volume) : ArrayXf::Ones(trades.size()));
  }

  /// Calls use(hour of the day, mean activity, first move, count of moves) for each hour in which the market traded.
  template <class Use>
  void for_each_hour(const Use& use) const {
    for (Index first = 0, end = 0; has_times && first < activity.cols(); first = end) {
      const double hour = std::floor(time[first + 1] / kSecondsAnHour);
      Counts total = Counts::Zero();
      for (; end < activity.cols() && (end == first || time[end + 1] < (hour + 1) * kSecondsAnHour); ++end) {
        total += activity.col(end);
      }
      const auto of_day = (static_cast<std::int64_t>(hour) % kHours + kHours) % kHours;
      use(static_cast<std::size_t>(of_day), Counts(total / (end - first)), first, end - first);
    }
  }
};

Exposure from_gaps(const Timeline& timeline, double time_exponent) {
  const Index moves = timeline.time.size() - 1;
  Exposure exposure{ArrayXf::Ones(moves), ArrayXf::Ones(moves)};
  const double span = timeline.time[moves] - timeline.time[0];
  if (span <= 0) return exposure;
  const ArrayXf gaps = ((timeline.time.tail(moves) - timeline.time.head(moves)) * (moves / span)).cast<float>();
  exposure.variance = (gaps.max(0.02F).min(50.0F).log() * static_cast<float>(time_exponent)).exp();
  return exposure;
}

/// The venue's mean activity in each hour of the day. An hour in which a market traded is one observation.
class DailyPattern {
 public:
  void observe(const Timeline& timeline) {
    timeline.for_each_hour([&](std::size_t hour, const Counts& mean, Index /*first*/, Index /*count*/) {
      totals_.col(static_cast<Index>(hour)) += mean;
      ++observations_[hour];
    });
  }

  /// Each observation is left out of its own factor, so that an episode does not excuse itself.
  void apply(const Timeline& timeline, Exposure& exposure) const {
    timeline.for_each_hour([&](std::size_t hour, const Counts& mean, Index first, Index count) {
      const Factors factor = ((totals_.col(static_cast<Index>(hour)) - mean).cast<float>() * kUnit + kPriorHours) /
                             (static_cast<float>(observations_[hour] - 1) + kPriorHours);
      for (Index i = first; i < first + count; ++i) {
        exposure.variance[i] *= factor[0];
        exposure.volume[i] *= factor[1];
      }
    });
  }

 private:
  Eigen::Array<std::int64_t, 2, kHours> totals_ = decltype(totals_)::Zero();
  std::array<std::int64_t, kHours> observations_{};
};

/// A move's factor is the square root of its siblings' mean activity since the trade before it, if that is above usual.
/// The root leaves an episode that a whole event shares in sight, but below one that a contract has alone.
void allow_for_siblings(std::span<const std::size_t> siblings, std::span<const Timeline> timelines,
                        std::span<Exposure> exposures) {
  struct Stamp {
    double time;
    Counts total;  ///< The activity of this trade, and then that of all up to it.
  };
  std::vector<Stamp> stamps{{-HUGE_VAL, Counts::Zero()}};
  for (const std::size_t market : siblings) {
    const Timeline& own = timelines[market];
    for (Index i = 0; i < own.activity.cols(); ++i) stamps.push_back({own.time[i + 1], own.activity.col(i)});
  }
  std::ranges::stable_sort(stamps, {}, &Stamp::time);
  for (std::size_t i = 1; i < stamps.size(); ++i) stamps[i].total += stamps[i - 1].total;
  const auto last_until = [&](double time) { return std::ranges::upper_bound(stamps, time, {}, &Stamp::time) - 1; };

  for (const std::size_t market : siblings) {
    const Timeline& own = timelines[market];
    auto before = last_until(own.time[0]);
    for (Index first = 0, end = 0; first < own.activity.cols(); first = end) {
      Counts mine = Counts::Zero();
      for (; end < own.activity.cols() && own.time[end + 1] == own.time[first + 1]; ++end)
        mine += own.activity.col(end);
      const auto until = last_until(own.time[end]);
      if (const auto others = until - before - (end - first); others > 0) {
        const Factors mean = (until->total - before->total - mine).cast<float>() * (kUnit / static_cast<float>(others));
        const Factors factor = mean.max(1.0F).sqrt();
        exposures[market].variance.segment(first, end - first) *= factor[0];
        exposures[market].volume.segment(first, end - first) *= factor[1];
      }
      before = until;
    }
  }
}

}  // namespace

std::vector<Exposure> exposures_of(std::span<const History> histories, std::span<const Trades> trades,
                                   std::span<const std::int64_t> events, double time_exponent, Team& team) {
  std::vector<Exposure> exposures(trades.size());
  std::vector<Timeline> timelines(trades.size());
  Groups groups;
  for (std::size_t market = 0; market < events.size(); ++market) {
    if (events[market] >= 0 && trades[market].size() > 0) groups.add(events[market], market);
  }
  team.for_each(trades.size(), kNanosecondsAMarket, [&](std::size_t market) {
    if (trades[market].size() == 0) return;
    timelines[market] = Timeline(histories[market], trades[market], has_times(histories[market]));
    exposures[market] = from_gaps(timelines[market], time_exponent);
    if (timelines[market].has_times) timelines[market].measure(trades[market], exposures[market]);
  });
  DailyPattern daily;
  for (const Timeline& timeline : timelines) daily.observe(timeline);
  team.for_each(trades.size(), kNanosecondsAMarket,
                [&](std::size_t market) { daily.apply(timelines[market], exposures[market]); });

  team.for_each(groups.size(), 4 * kNanosecondsAMarket, [&](std::size_t group) {
    if (groups[group].size() < 2) return;
    const bool timed = have_times(histories, groups[group]);
    for (const std::size_t market : groups[group]) {
      if (!timed) timelines[market] = Timeline(histories[market], trades[market], false);
      timelines[market].measure(trades[market], exposures[market]);
    }
    allow_for_siblings(groups[group], timelines, exposures);
  });
  return exposures;
}

}  // namespace pmbip::detail
