// The objective has two terms: the likelihood of the sizes of the surprises, and how well the fair price foretells
// later prices. The first sets the filter's variances. The second is a proper score for the fair price whatever the law
// of the noise. Neither asks whether prices are calibrated, which only outcomes can tell: the first ignores direction,
// and the second has a slope of its own, which is learnt beside the filter and then dropped.
#include "fair/learn.hpp"

#include <algorithm>
#include <atomic>
#include <bit>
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
/// A large fit searches on a sample of at most about this many readings, if they come from enough markets.
constexpr double kSampleReadings = 12'000;
constexpr std::size_t kSampleMarkets = 8;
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
  double divergence = 0;  ///< Of the later prices from the readings, in all.
  double labels = 0;
  std::uint64_t key = 0;  ///< Of its content, to sample by.
};

Market read_market(const FairPriceFilter& venue, const History& history, double weight) {
  const Readings readings(venue, history);
  const std::size_t count = readings.size();
  Market market{.start = readings.start, .readings = {}};
  market.weight = weight * kReadingWorth / (1 + static_cast<double>(count) / kWorthOfAMarket);

  std::vector<double> prices(count);
  std::vector<double> totals(count + 1);
  for (std::size_t t = 0; t < count; ++t) {
    market.readings.push_back({readings.values[t], 0, 0});
    prices[t] = std::clamp(sigmoid(readings.start.reader.first_log_odds + readings.values[t].log_odds), kPriceBound,
                           1 - kPriceBound);
    totals[t + 1] = totals[t] + prices[t];
    market.key = derive(market.key, std::bit_cast<std::uint32_t>(static_cast<float>(std::abs(prices[t] - 0.5))));
  }
  for (std::size_t t = 0; t + kNearestLater < count; ++t) {
    const std::size_t end = std::min(t + kFarthestLater + 1, count);
    const double later = (totals[end] - totals[t + kNearestLater]) / static_cast<double>(end - t - kNearestLater);
    market.readings[t].later_price = static_cast<float>(later);
    market.readings[t].weight = 1;
    market.divergence += later * std::log(later / prices[t]) + (1 - later) * std::log((1 - later) / (1 - prices[t]));
    market.labels += 1;
  }
  return market;
}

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
struct Expansion {
  Quadratic local;
  double value;
};

struct Objective {
  const FairPriceFilter& start;
  std::vector<const Market*> markets;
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
      const Market& own = *markets[market];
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

  /// Fisher's scoring. Real prices do not follow the model, so the information is not quite the curvature. The changes
  /// in the slope so far correct it, by the formula of Broyden, Fletcher, Goldfarb and Shanno.
  [[nodiscard]] NewtonResult maximise(double negligible_gain) const {
    Expansion best = expand(VectorXd::Zero(kDimension));
    std::vector<std::pair<VectorXd, VectorXd>> secants;
    Quadratic local = best.local;
    double longest = kLongestStep;
    for (int pass = 0; pass < kMostPasses; ++pass) {
      const VectorXd step = newton_step(local, longest);
      if (step.dot(local.slope) < negligible_gain) return {local, best.value, true};
      Expansion next = expand(local.centre + step);
      if (const VectorXd change = local.slope - next.local.slope; step.dot(change) > 0)
        secants.emplace_back(step, change);
      longest = next.value > best.value ? kLongestStep : step.lpNorm<Eigen::Infinity>() / 2;
      if (next.value > best.value) best = std::move(next);
      MatrixXd inverse = invert_positive(best.local.curvature);
      for (const auto& [taken, change] : secants) update_inverse_curvature(inverse, taken, change);
      local = {best.local.centre, best.local.slope, invert_positive(inverse)};
    }
    return {local, best.value, false};
  }
};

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
  ExactSum readings, divergence, labels, weight;
  team.for_each(markets.size(), 50 * static_cast<double>(histories.front().bars()), [&](std::size_t i) {
    markets[i] = read_market(venue, histories[i], weights[i]);
    readings.add(static_cast<double>(markets[i].readings.size()));
    divergence.add(markets[i].divergence);
    labels.add(markets[i].labels);
    weight.add(weights[i]);
  });
  if (readings.value() == 0) return {start, true};
  // The floor is the divergence of a move of about 0.03 in log-odds.
  const auto later_weight = static_cast<float>(kLaterWeight / (divergence.value() / (labels.value() + 1) + 1e-4));
  for (Market& market : markets) {
    market.weight *= static_cast<double>(markets.size()) / weight.value();
    for (LabelledReading& reading : market.readings) reading.weight *= later_weight;
  }

  const auto objective_for = [&](std::uint64_t stride) {
    Objective objective{venue, {}, 0, 0, team};
    for (const Market& market : markets) {
      if (market.key % stride != 0 || market.readings.empty()) continue;
      objective.markets.push_back(&market);
      objective.readings += static_cast<double>(market.readings.size());
    }
    objective.scale = readings.value() / objective.readings;
    return objective;
  };
  const Objective whole = objective_for(1);
  const Objective sample = objective_for(1 + static_cast<std::uint64_t>(readings.value() / kSampleReadings));
  const Objective& searched = sample.markets.size() >= kSampleMarkets ? sample : whole;
  auto [local, value, converged] = searched.maximise(0.3 * searched.scale + 2e-5 * readings.value());
  if (searched.markets.size() < whole.markets.size()) {
    // One Newton step on all the markets, with the sample's curvature, is as good as their maximum (Le Cam 1956).
    local.slope = whole.expand(local.centre).local.slope;
  }
  return {filter_at(venue, Learner::bars, local.centre + newton_step(local, 1)), converged};
}

}  // namespace pmbip::detail
