// The objective has two terms: the likelihood of the sizes of the surprises, and how well the fair price foretells
// later prices. The first sets the filter's variances. The second is a proper score for the fair price whatever the law
// of the noise. Neither asks whether prices are calibrated, which only outcomes can tell: the first ignores direction,
// and the second has a slope of its own, which is learnt beside the filter and then dropped.
#include "fair/learn.hpp"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "fair/markets.hpp"
#include "support/logistic.hpp"
#include "support/newton.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

/// The later price is the mean of the readings this far ahead.
constexpr std::size_t kNearestLater = 4;
constexpr std::size_t kFarthestLater = 16;
/// A later price's divergence from the last price counts, on average, as this many nats of likelihood.
constexpr double kLaterWeight = 3;
/// No real market follows the model, so its readings are worth less than independent ones: kReadingWorth each at
/// first, and in all at most as much as kWorthOfAMarket of them.
constexpr double kReadingWorth = 0.12;
constexpr double kWorthOfAMarket = 50;
/// A large fit searches on a sample with at least so many readings and markets, and takes its last step on a larger
/// one. More would hardly change so few numbers.
constexpr double kSampleReadings = 8'000, kLastStepReadings = 60'000;
constexpr std::size_t kSampleMarkets = 8, kLastStepMarkets = 100;
constexpr int kMostPasses = 60;
constexpr double kPriorDeviation = 0.7;  ///< Of each parameter's logarithm, or logit.
/// The step of the finite differences and the longest of the search, in prior standard deviations.
constexpr double kStep = 0.02;
constexpr double kLongestStep = 2;

constexpr Index kDimension = kSearched;
constexpr double kSlopeDeviation = 0.03;

struct Market {
  FairState start;
  std::vector<LabelledReading> readings;
  double weight = 0;
  double draw = 0;  ///< Uniform on [0, 1), and fixed by its content, to sample by.

  Market() = default;
  Market(const FairPriceFilter& venue, const History& history, double relative_weight) {
    const Readings all(venue, history);
    start = all.start;
    weight = relative_weight * kReadingWorth / (1 + static_cast<double>(all.size()) / kWorthOfAMarket);
    readings.reserve(all.size());
    std::uint64_t key = 0;
    for (const Reading<float>& reading : all.values) {
      readings.push_back({reading, 0, 0});
      key = 31 * key + static_cast<std::uint64_t>(1e3 * std::abs(start.reader.first_log_odds + reading.log_odds));
    }
    draw = Random(key).uniform();
  }

  /// Gives the readings their later prices. Returns how many have one, and its divergence from the reading in all.
  std::pair<double, double> label() {
    const std::size_t count = readings.size();
    std::vector<double> prices(count);
    std::vector<double> totals(count + 1);
    for (std::size_t t = 0; t < count; ++t) {
      prices[t] =
          within(sigmoid(start.reader.first_log_odds + readings[t].reading.log_odds), kPriceBound, 1 - kPriceBound);
      totals[t + 1] = totals[t] + prices[t];
    }
    double labels = 0;
    double divergence = 0;
    for (std::size_t t = 0; t + kNearestLater < count; ++t, ++labels) {
      const std::size_t end = std::min(t + kFarthestLater + 1, count);
      const double later = (totals[end] - totals[t + kNearestLater]) / static_cast<double>(end - t - kNearestLater);
      readings[t].later_price = static_cast<float>(later);
      readings[t].weight = 1;
      divergence += later * std::log(later / prices[t]) + (1 - later) * std::log((1 - later) / (1 - prices[t]));
    }
    return {labels, divergence};
  }
};

/// The coarsest of the usual grids that most moves lie on.
double find_tick(std::span<const History> histories, double unknown) {
  constexpr std::array kGrids{1e2, 1e3, 1e4};
  std::array<std::size_t, kGrids.size()> on_grid{};
  std::size_t moves = 0;
  for (const History& history : histories) {
    for (std::size_t bar = 1; bar < history.bars(); ++bar) {
      const double move = std::abs(history.price_at(bar) - history.price_at(bar - 1));
      if (move < 1e-9) continue;
      moves += 1;
      for (std::size_t i = 0; i < kGrids.size(); ++i) {
        const double ticks = move * kGrids[i];
        on_grid[i] += static_cast<std::size_t>(std::abs(ticks - std::max(std::rint(ticks), 1.0)) < 1e-3);
      }
    }
  }
  if (moves == 0) return unknown;
  for (std::size_t i = 0; i < kGrids.size(); ++i) {
    if (2 * on_grid[i] > moves) return 1 / kGrids[i];
  }
  return 0;
}

/// Sums in fixed point do not depend on the order of their terms.
class ExactSum {
 public:
  void add(double term) { total_ += std::llround(std::clamp(term, -1e9, 1e9) * kUnit); }
  [[nodiscard]] double value() const { return static_cast<double>(total_) / kUnit; }

 private:
  static constexpr double kUnit = 0x1p26;
  std::atomic<std::int64_t> total_ = 0;
};

/// The log posterior near a point.
struct Expansion : Quadratic {
  double value;
};

struct Objective {
  const FairPriceFilter& start;
  std::span<Market> markets;
  double scale;  ///< All the readings over those of these markets.
  double readings;
  Team& team;

  /// In one pass over the markets, which has a lane for the centre and one for a step along each coordinate.
  [[nodiscard]] Expansion expand(const VectorXd& centre) const {
    RecordLanes<FilterSettings> settings;
    Lanes slopes;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      VectorXd point = centre;
      if (lane < kSearched) point[static_cast<Index>(lane)] += kStep;
      settings.set(lane, convert_record<float>(settings_of(filter_at(start, Learner::bars, point))));
      slopes[lane] = static_cast<float>(1 + kSlopeDeviation * point[kDimension - 1]);
    }
    ExactSum value;
    std::array<ExactSum, kSearched> gains;
    std::array<std::array<ExactSum, kSearched>, kSearched> information;
    team.for_each(markets.size(), 150 * readings / static_cast<double>(markets.size()), [&](std::size_t market) {
      const Market& own = markets[market];
      const FilterScore found = filter_kernels().score(settings, slopes, own.start.filter, own.readings);
      value.add(own.weight * found.values[kSearched]);
      for (std::size_t i = 0; i < kSearched; ++i) {
        gains[i].add(own.weight / kStep * (found.values[i] - found.values[kSearched]));
        for (std::size_t j = 0; j <= i; ++j)
          information[i][j].add(own.weight / (kStep * kStep) * found.information[i][j]);
      }
    });
    const MatrixXd curvature = MatrixXd::NullaryExpr(kDimension, kDimension, [&](Index i, Index j) {
      return scale * information[std::max(i, j)][std::min(i, j)].value();
    });
    // A forward difference is the slope half a step ahead.
    const VectorXd slope = VectorXd::NullaryExpr(
        kDimension, [&](Index i) { return scale * gains[i].value() + 0.5 * kStep * curvature(i, i); });
    return {{centre, slope - centre, curvature + MatrixXd::Identity(kDimension, kDimension)},
            scale * value.value() - 0.5 * centre.squaredNorm()};
  }
};

/// Fisher's scoring. Real prices do not follow the model, so the information is not quite the curvature. The changes in
/// the slope so far correct it, by the formula of Broyden, Fletcher, Goldfarb and Shanno. One last step on more
/// markets, with the sample's curvature, is as good as their maximum (Le Cam 1956).
LearntFilter maximise(const Objective& sample, const Objective& larger_sample, double negligible_gain) {
  Expansion best = sample.expand(VectorXd::Zero(kDimension));
  SecantCurvature curvature(best.curvature);
  double longest = kLongestStep;
  int passes = 1;
  for (; passes < kMostPasses; ++passes) {
    const VectorXd step = limited(curvature.solve(best.slope), longest);
    if (step.dot(best.slope) < negligible_gain) break;
    Expansion next = sample.expand(best.centre + step);
    curvature.add(step, best.slope - next.slope);
    longest = next.value > best.value ? kLongestStep : step.lpNorm<Eigen::Infinity>() / 2;
    if (next.value > best.value) best = std::move(next);
    curvature.restart(best.curvature);
  }
  if (sample.readings < larger_sample.readings) best = larger_sample.expand(best.centre);
  const VectorXd last_step = limited(curvature.solve(best.slope), std::min(longest, 1.0));
  return {filter_at(sample.start, Learner::bars, best.centre + last_step), passes < kMostPasses};
}

}  // namespace

// Each parameter's logarithm is a sigmoid of its coordinate, between its bounds.
FairPriceFilter filter_at(FairPriceFilter start, Learner learner, const VectorXd& point) {
  for (Index i = 0; const FilterParameter& parameter : kFilterParameters) {
    if (parameter.learner != learner) continue;
    const auto [least, greatest] = parameter.learnable;
    const double range = std::log(greatest / least);
    const double share = std::clamp(std::log(start.*parameter.member / least) / range, 0.02, 0.98);
    const double rate = std::min(kPriorDeviation / (range * share * (1 - share)), 1.0);
    start.*parameter.member = least * std::exp(range * sigmoid(logit(share) + rate * point[i++]));
  }
  return start;
}

LearntFilter learn_filter(const FairPriceFilter& start, std::span<const History> histories,
                          std::span<const double> weights, Team& team) {
  FairPriceFilter venue = start;
  venue.tick = find_tick(histories, start.tick);
  std::vector<Market> markets(histories.size());
  const double cost = 50 * static_cast<double>(histories.front().bars());
  ExactSum readings, divergence, labels, weight;
  team.for_each(markets.size(), cost, [&](std::size_t i) {
    markets[i] = Market(venue, histories[i], weights[i]);
    readings.add(static_cast<double>(markets[i].readings.size()));
    weight.add(weights[i]);
  });
  if (readings.value() == 0) return {start, true};
  std::erase_if(markets, [](const Market& market) { return market.readings.empty(); });
  std::ranges::sort(markets, {}, &Market::draw);

  const auto objective_for = [&](double most_readings, std::size_t least_markets) {
    std::size_t count = 0;
    double taken = 0;
    // Markets with one draw are taken together, so that their order does not matter.
    while (count < markets.size() &&
           (taken < most_readings || count < least_markets || markets[count].draw == markets[count - 1].draw))
      taken += static_cast<double>(markets[count++].readings.size());
    return Objective{venue, std::span(markets).first(count), readings.value() / taken, taken, team};
  };
  const Objective sample = objective_for(kSampleReadings, kSampleMarkets);
  const Objective larger_sample = objective_for(kLastStepReadings, kLastStepMarkets);
  team.for_each(larger_sample.markets.size(), cost, [&](std::size_t i) {
    const auto [count, total] = markets[i].label();
    labels.add(count);
    divergence.add(total);
  });
  // The floor is the divergence of a move of about 0.03 in log-odds.
  const auto later_weight = static_cast<float>(kLaterWeight / (divergence.value() / (labels.value() + 1) + 1e-4));
  for (Market& market : larger_sample.markets) {
    market.weight *= static_cast<double>(histories.size()) / weight.value();
    for (LabelledReading& reading : market.readings) reading.weight *= later_weight;
  }

  return maximise(sample, larger_sample, 0.3 * sample.scale + 2e-5 * readings.value());
}

}  // namespace pmbip::detail
