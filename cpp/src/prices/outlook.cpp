#include "prices/outlook.hpp"

#include <numbers>

#include "prices/grid.hpp"

namespace pmbip::detail {
namespace {

struct Term {
  std::string_view name;
  std::array<double, kPredictors> coefficients;
};

constexpr auto kDefaults = std::to_array<Term>({
#define PMBIP_TERM(name, formula, ...) {#name, {__VA_ARGS__}},
#include "prices/terms.inc"
#undef PMBIP_TERM
});
static_assert(kDefaults.size() == kTerms);

constexpr double kHour = 3600;
constexpr double kRadiansASecond = 2 * std::numbers::pi / (24 * kHour);
/// A market with one bar is taken to have this many before its scheduled end, or else one an hour.
constexpr double kUsualBars = 40;
/// The regressions reach this many bars ahead, or as far as this many moves take in a market that seldom moves.
constexpr double kBarsInReach = 50;
constexpr double kMovesInReach = 2;
/// Bars are alike if their gaps differ by at most this factor.
constexpr double kLikeGaps = 4;

/// The regressions hold from one bar on. Within a bar, moves arrive as a Poisson process whose rate gives the whole bar
/// its odds of a change. The variance of a change is in proportion to the moves that it holds on average.
void shorten(std::array<double, kPredictors>& predictors, double share_of_a_bar) {
  const double odds = std::exp(within(predictors[kMoveOdds], -30, 30));
  const double rate = std::log1p(odds);
  const double shorter = std::expm1(rate * share_of_a_bar);
  predictors[kMoveOdds] += std::log(shorter / odds);
  predictors[kReturnOdds] += std::log(shorter / odds);
  predictors[kScale] += 0.5 * std::log(share_of_a_bar * (1 + 1 / shorter) / (1 + 1 / odds));
}

/// Beyond their reach the price is a random walk, whose variance grows in proportion to the time.
void lengthen(std::array<double, kPredictors>& predictors, double factor) {
  predictors[kMoveOdds] += std::log(factor);
  predictors[kScale] += 0.5 * std::log(factor);
}

}  // namespace

Coefficients coefficients_of(const PriceTerms& learnt) {
  Coefficients coefficients{};
  for (std::size_t i = 0; i < kTerms; ++i) {
    const auto found = learnt.find(kDefaults[i].name);
    if (found == learnt.end() && !learnt.empty()) continue;
    std::ranges::transform(found == learnt.end() ? kDefaults[i].coefficients : found->second, coefficients[i].begin(),
                           [](double value) { return static_cast<float>(value); });
  }
  return coefficients;
}

PriceTerms terms_of(const Coefficients& coefficients) {
  PriceTerms terms;
  for (std::size_t i = 0; i < kTerms; ++i)
    std::ranges::copy(coefficients[i], terms[std::string(kDefaults[i].name)].begin());
  return terms;
}

Regressions::Regressions(const PriceTerms& learnt) : learnt_(coefficients_of(learnt)), defaults_(coefficients_of({})) {
  if (const auto found = learnt.find(kFittedGaps); found != learnt.end()) log_gaps_ = found->second;
}

const Coefficients& Regressions::suited_to(const Activity& activity) const {
  const double gap = activity.timed_gap();
  return std::log(gap * kLikeGaps) < log_gaps_[0] || std::log(gap / kLikeGaps) > log_gaps_[1] ? defaults_ : learnt_;
}

double Outlook::target() const {
  const double own = belief.price();
  return std::clamp(fair_price, std::min(own, activity.price), std::max(own, activity.price));
}

double Outlook::gap() const {
  if (std::isnan(activity.time)) return 1;
  if (activity.gap() > 0) return activity.gap();
  const double left = std::fmax(schedule.close, schedule.event) - activity.time;
  return left > 0 ? within(left / kUsualBars, 1, 24 * kHour) : kHour;
}

double Outlook::most_steps() const {
  return std::max(kBarsInReach, kMovesInReach / activity.rate(Activity::kLongest, gap()));
}

std::array<float, kTerms> Outlook::terms(double horizon) const {
  const double usual_gap = gap();
  const double steps = within(horizon / usual_gap, 1e-9, 1e9);
  const double whole_steps = within(steps, 1, most_steps());
  const double reach = 4 * whole_steps / (whole_steps + 4) - 2;

  const double spread = usual_spread(activity.price);
  const double level = std::log(4 * activity.price * (1 - activity.price) + 0.004);
  const double last_move = activity.price - activity.previous;
  const bool has_moved = last_move != 0;
  const double to_fair = target() - activity.price;
  const bool is_quoted = belief.bid > 0 || belief.ask < 1;

  // Moves in a usual gap, the size of a move, and the volume of a bar.
  const auto log_rate = [&](Activity::Memory memory) { return std::log(activity.rate(memory, usual_gap)); };
  const auto log_size = [&](Activity::Memory memory) {
    return std::log((activity.sums[Activity::kSize][memory] + 0.01) / (activity.sums[Activity::kMoves][memory] + 0.2)) +
           3;
  };
  const auto mean_volume = [&](Activity::Memory memory) {
    return activity.sums[Activity::kVolume][memory] / (activity.sums[Activity::kBars][memory] + 1e-9) + 1e-20;
  };
  const double rate = log_rate(Activity::kMedium);
  const double size = log_size(Activity::kMedium);
  // Where bars are much finer than trading, the shorter memories hold no move, and only the longest knows the rate.
  const double longest_rate = activity.rate(Activity::kLongest, usual_gap);
  // A price that moves at every bar, as a mean or a market maker's formula does, behaves unlike a trade on a tick.
  const double restless = square(std::min(longest_rate, 1.0));
  const bool is_off_grid = activity.tick() == Activity::kFinestTick;
  const double usual_volume = mean_volume(Activity::kLong);
  const auto slow = [&](Activity::Sum sum) { return activity.sums[sum][Activity::kLong]; };

  // Times to come are in usual gaps, and NaN where they are unknown.
  const double to_event = std::clamp((schedule.event - activity.time) / usual_gap, -1e12, 1e12);
  const double past_event = steps - to_event;
  const auto share_within = [&](double bars) {
    return to_event > 0 ? (std::min(to_event, bars) - within(-past_event, 0, bars)) / steps : 0;
  };
  // If all that is uncertain is resolved by the close at an even pace, 1 + scale^2 is the time left now over that left
  // then. Whether a market is on its way there shows in the variance that its own pace would add by the close.
  const double to_close = (schedule.close - activity.time) / usual_gap;
  const double closing =
      to_close > 0 && to_close < 1e12 ? std::log((to_close + 1) / (std::max(to_close - steps, 0.0) + 1)) : 0;
  const double pace = std::exp(rate + 2 * (size - 3)) * (to_close + 1);

  // The means of the day's first two harmonics over the horizon.
  const bool is_timed = !std::isnan(activity.time);
  const double half = 0.5 * kRadiansASecond * steps * usual_gap;
  const double hour = is_timed ? kRadiansASecond * std::fmod(activity.time, 24 * kHour) + half : 0;
  const double day = is_timed ? std::sin(half) / half : 0;
  const double half_day = day * std::cos(half);
  return {
#define PMBIP_TERM(name, formula, ...) static_cast<float>(formula),
#include "prices/terms.inc"
#undef PMBIP_TERM
  };
}

PriceDistribution Outlook::while_open(const Coefficients& coefficients, double horizon) const {
  PriceDistribution found{activity.price, activity.previous, activity.tick()};
  if (horizon == 0) return found;
  const std::array<float, kTerms> values = terms(horizon);
  std::array<double, kPredictors> predictors{};
  for (std::size_t i = 0; i < kTerms; ++i) {
    for (std::size_t j = 0; j < kPredictors; ++j) predictors[j] += static_cast<double>(coefficients[i][j]) * values[i];
  }
  const double steps = within(horizon / gap(), 1e-9, 1e9);
  if (steps < 1) shorten(predictors, steps);
  if (steps > most_steps()) lengthen(predictors, steps / most_steps());
  // The rest of the siblings' correction, such as that for an overround, comes true as the uncertainty is resolved.
  const double fair = probit_of_price(std::lerp(target(), fair_price, sigmoid(2 * predictors[kScale])));
  const double gap_to_fair = probit_of_price(target()) - probit_of_price(activity.price);
  const PriceMixture<double> mixture(predictors, fair, gap_to_fair, activity.previous != activity.price ? 1 : 0);
  found.stays = mixture.stays;
  found.returns = mixture.returns;
  for (std::size_t k = 0; k < found.moves.size(); ++k)
    found.moves[k] = {mixture.weight[k], mixture.centre[k], mixture.scale[k]};
  return found;
}

// Settlement follows the close after a delay with a Pareto law: of about a bar as a rule, but a market that is already
// long overdue may stay so for as long again.
double Outlook::settled(double horizon) const {
  const double overdue = activity.time - schedule.close;
  if (!(overdue + horizon > 0)) return 0;
  return 1 - square((std::max(overdue, 0.0) + gap()) / (overdue + horizon + gap()));
}

std::size_t later_bar(std::span<const double> times, std::size_t bar, double horizon, double gap) {
  if (times.back() < times[bar] + horizon - 0.1 * gap) return times.size();
  return static_cast<std::size_t>(std::ranges::upper_bound(times.subspan(bar), times[bar] + horizon + 0.1 * gap) -
                                  times.subspan(bar).begin()) +
         bar - 1;
}

}  // namespace pmbip::detail
