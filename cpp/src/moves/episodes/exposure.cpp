#include "moves/episodes/exposure.hpp"

#include <cmath>

#include "data/clock.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

constexpr Index kHours = 24;
constexpr double kSecondsAnHour = 3600;
/// Each hour of the day starts with this many observations of usual activity.
constexpr double kPriorHours = 3;
/// No trade counts as more than this many times its market's mean.
constexpr float kMostActivity = 100;
/// Activity is rounded to multiples of this. Its sums are then exact, and the order of the markets cannot change them.
constexpr double kUnit = 1.0 / 4096;
constexpr double kNanosecondsAMarket = 3000;

/// An hour in which a market traded.
struct Hour {
  Index of_day, first_move, moves;
  Eigen::Array<double, 1, 2> activity;  ///< Its mean squared move and its mean volume, over the market's.
};

ArrayXf over_mean(const ArrayXf& values) {
  if (values.mean() > 0) return (values / values.mean()).min(kMostActivity);
  return ArrayXf::Ones(values.size());
}

std::vector<Hour> hours_of(const Trades& trades, const Eigen::ArrayXd& times, const Exposure& exposure) {
  Exposure activity = Exposure::Ones(trades.size(), 2);
  activity.col(0) = over_mean(trades.moves().square() / exposure.col(0));
  if (trades.volume.size() > 0) activity.col(1) = over_mean(trades.volume);
  std::vector<Hour> hours;
  for (Index first = 0, end = 1; first < trades.size(); first = end++) {
    const double hour = std::floor(times[first + 1] / kSecondsAnHour);
    while (end < trades.size() && times[end + 1] < (hour + 1) * kSecondsAnHour) ++end;
    const auto mean = activity.middleRows(first, end - first).cast<double>().colwise().mean();
    hours.push_back({(static_cast<Index>(std::fmod(hour, kHours)) + kHours) % kHours, first, end - first,
                     (mean / kUnit).floor() * kUnit});
  }
  return hours;
}

}  // namespace

std::vector<Exposure> exposures_of(std::span<const History> histories, std::span<const Trades> trades,
                                   double time_exponent, Team& team) {
  std::vector<Exposure> exposures(trades.size());
  std::vector<std::vector<Hour>> hours(trades.size());
  team.for_each(trades.size(), kNanosecondsAMarket, [&](std::size_t market) {
    const Index moves = trades[market].size();
    const bool timed = has_times(histories[market]);
    const std::vector<double> all = bar_times(histories[market], timed);
    const Eigen::ArrayXd times = Eigen::ArrayXd::Map(all.data(), std::ssize(all))(trades[market].bar);
    exposures[market].setOnes(moves, 2);
    const double span = times[moves] - times[0];
    if (!(span > 0 && std::isfinite(span))) return;
    const ArrayXf gaps = ((times.tail(moves) - times.head(moves)) * (moves / span)).cast<float>();
    exposures[market].col(0) = (gaps.max(0.02F).min(50.0F).log() * static_cast<float>(time_exponent)).exp();
    if (timed) hours[market] = hours_of(trades[market], times, exposures[market]);
  });

  Eigen::Array<double, kHours, 2> totals = decltype(totals)::Constant(kPriorHours);
  Eigen::Array<double, kHours, 1> counts = decltype(counts)::Constant(kPriorHours);
  for (const auto& some : hours) {
    for (const Hour& hour : some) {
      totals.row(hour.of_day) += hour.activity;
      ++counts[hour.of_day];
    }
  }
  // Each hour is left out of its own factor, so that an episode does not excuse itself.
  team.for_each(trades.size(), kNanosecondsAMarket, [&](std::size_t market) {
    for (const Hour& hour : hours[market]) {
      exposures[market].middleRows(hour.first_move, hour.moves).rowwise() *=
          ((totals.row(hour.of_day) - hour.activity) / (counts[hour.of_day] - 1)).cast<float>();
    }
  });
  return exposures;
}

}  // namespace pmbip::detail
