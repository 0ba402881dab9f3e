// The examples are later prices at random horizons, from bars drawn at random. The coefficients maximise their
// likelihood under a normal prior about the defaults.
#include "prices/learn.hpp"

#include <bit>
#include <numeric>

#include "fair/markets.hpp"
#include "prices/grid.hpp"
#include "prices/outlook.hpp"
#include "support/linear_algebra.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

constexpr Index kSize = kTerms * kPredictors;
/// A horizon's logarithm is uniform from this to Outlook::most_steps, and it is then rounded to at least one bar.
constexpr double kShortestHorizon = 0.35;
/// Jumps are rare, and hard to tell from a larger scale, so the prior holds their coefficients this much more firmly.
constexpr double kJumpFirmness = 5;

/// A market on its way through the bars that examples start from.
struct Walker {
  const History* history;
  Random random;
  std::vector<double> times{};
  std::vector<std::size_t> origins{};  ///< In falling order. Those that have been reached are removed.
  FairState fair{};
  Activity activity{};
};

/// Bars near 0 and 1 are drawn less often, since little is at stake in their small moves.
std::vector<Walker> draw_origins(std::span<const History> histories, std::span<const double> weights,
                                 std::size_t most) {
  std::vector<double> shares;
  double moves = 0;
  for (const History& history : histories) {
    const auto length = static_cast<double>(history.bars() - 1);
    shares.push_back(weights[shares.size()] * std::sqrt(length));
    moves += length;
  }
  const double per_share =
      std::min(static_cast<double>(most), 4 * moves) / std::accumulate(shares.begin(), shares.end(), 1e-300);
  std::vector<Walker> walkers;
  double due = 0.5;
  for (std::size_t market = 0; market < histories.size(); ++market) {
    const History& history = histories[market];
    Walker walker{&history, Random(market)};
    const auto count = static_cast<std::size_t>(due += per_share * shares[market]);
    due -= static_cast<double>(count);
    for (std::size_t draw = 0; draw < count; ++draw) {
      const auto bar = static_cast<std::size_t>(walker.random.uniform() * static_cast<double>(history.bars() - 1));
      if (walker.random.uniform() < 2 * usual_spread(history.price_at(bar))) walker.origins.push_back(bar);
    }
    if (walker.origins.empty()) continue;
    std::ranges::sort(walker.origins, std::greater{});
    walker.times = bar_times(history, has_times(history));
    walkers.push_back(std::move(walker));
  }
  return walkers;
}

struct Examples {
  std::vector<PriceExamples> blocks;
  std::size_t count = 0;
  double least_gap = kUnknown, greatest_gap = kUnknown;

  /// From the bar that the walker has reached, unless the history ends within the horizon.
  void add(Walker& walker, std::size_t bar) {
    const Belief belief = walker.fair.belief();
    const Activity& activity = walker.activity;
    const Outlook outlook{activity, belief, belief.price(), Schedule().note(*walker.history)};
    const double gap = bar > 0 ? outlook.gap() : walker.times[1] - walker.times[0];
    const double bars = kShortestHorizon * std::pow(outlook.most_steps() / kShortestHorizon, walker.random.uniform());
    const double horizon = gap * std::max(std::round(bars), 1.0);
    const std::size_t later = later_bar(walker.times, bar, horizon, gap);
    if (later == walker.times.size() || !(horizon > 0)) return;

    least_gap = std::fmin(least_gap, activity.timed_gap());
    greatest_gap = std::fmax(greatest_gap, activity.timed_gap());
    const std::size_t lane = count++ % kLanes;
    if (lane == 0) blocks.emplace_back();
    const std::array<float, kTerms> terms = outlook.terms(horizon);
    for (std::size_t i = 0; i < kTerms; ++i) blocks.back().terms[i][lane] = terms[i];
    const PriceGrid grid(activity.price, activity.tick());
    const double cell = grid.nearest(walker.history->price_at(later));
    const double fair = probit_of_price(outlook.fair_price);
    const auto flag = [](bool holds) { return holds ? 1.0 : 0.0; };
    blocks.back().later.set(
        lane, convert_record<float>(LaterPrice<double>{
                  1, fair, fair - probit_of_price(activity.price), flag(activity.previous != activity.price),
                  grid.top(cell - 1), grid.top(cell), flag(cell == 0), flag(cell == grid.nearest(activity.previous))}));
  }
};

/// The markets go through the filter together, each as far as its next origin.
Examples collect(const FairPriceFilter& venue, std::vector<Walker> walkers, Team& team) {
  Examples examples;
  std::vector<History> slices;
  for (; !walkers.empty(); std::erase_if(walkers, [](const Walker& walker) { return walker.origins.empty(); })) {
    slices.clear();
    for (Walker& walker : walkers) {
      const auto taken = static_cast<std::size_t>(walker.activity.bars);
      slices.push_back(walker.history->slice(taken, walker.origins.back() + 1));
      walker.activity.take(*walker.history, taken, walker.origins.back() + 1);
    }
    run_filter(venue, slices, [&](std::size_t i) -> FairState& { return walkers[i].fair; }, team);
    for (Walker& walker : walkers) {
      const std::size_t bar = walker.origins.back();
      for (; !walker.origins.empty() && walker.origins.back() == bar; walker.origins.pop_back())
        examples.add(walker, bar);
    }
    team.check();
  }
  return examples;
}

/// The mean of the products of the terms, over at most about 2,000 examples. The first term is the constant 1.
MatrixXd second_moments(const Examples& examples) {
  const std::size_t stride = 1 + examples.count / 2000;
  MatrixXd terms(kTerms, (examples.count + stride - 1) / stride);
  for (Index column = 0; column < terms.cols(); ++column) {
    const std::size_t example = static_cast<std::size_t>(column) * stride;
    for (Index i = 0; i < terms.rows(); ++i)
      terms(i, column) = examples.blocks[example / kLanes].terms[i][example % kLanes];
  }
  return product(terms, terms.transpose()) / static_cast<double>(terms.cols());
}

VectorXd flat(const Coefficients& values) {
  return Eigen::VectorXf::Map(std::bit_cast<std::array<float, kSize>>(values).data(), kSize).cast<double>();
}

Coefficients shaped(const VectorXd& point) {
  std::array<float, kSize> values;
  Eigen::VectorXf::Map(values.data(), kSize) = point.cast<float>();
  return std::bit_cast<Coefficients>(values);
}

}  // namespace

// The search is BFGS. Its first curvature is the Kronecker product of the terms' second moments and the predictors'
// information, which would be right if all examples were equally informative.
PriceTerms learn_price_terms(const FairPriceFilter& venue, std::span<const History> histories,
                             std::span<const double> weights, Team& team, const PriceLearning& learning,
                             const PriceTerms& start) {
  const Examples examples = collect(venue, draw_origins(histories, weights, learning.examples), team);
  if (examples.count == 0) return start;
  const VectorXd centre = flat(coefficients_of(start));
  const MatrixXd moments = second_moments(examples);
  VectorXd variances = moments.diagonal() - moments.col(0).cwiseAbs2();
  variances[0] = 0.1;
  VectorXd precision =
      (1 + learning.prior_examples * variances.transpose().replicate(Index{kPredictors}, 1).array()).reshaped();
  precision.reshaped(Index{kPredictors}, Index{kTerms}).row(kJumpOdds).tail(kTerms - 1) *= kJumpFirmness;
  if (!learning.for_one_venue) precision.tail(kVenueTerms * kPredictors).setConstant(1e12);

  struct Point {
    VectorXd at, slope;
    double value;
  };
  PriceScore score;
  const auto evaluate = [&](const VectorXd& at) {
    score = chosen<PriceKernels>().score(shaped(at), examples.blocks);
    const VectorXd pull = precision.cwiseProduct(at - centre);
    return Point{at, flat(score.gradient) - pull, score.log_likelihood - 0.5 * pull.dot(at - centre)};
  };
  Point best = evaluate(centre);
  SecantCurvature curvature(MatrixXd::NullaryExpr(kSize, kSize, [&](Index i, Index j) {
    return moments(i / kPredictors, j / kPredictors) * score.information[i % kPredictors][j % kPredictors] +
           (i == j ? precision[i] : 0);
  }));
  double length = 1;
  for (int attempt = 0; attempt < learning.most_steps; ++attempt, team.check()) {
    const VectorXd step = length * curvature.solve(best.slope);
    if (step.dot(best.slope) < 0.1) break;
    const Point next = evaluate(best.at + step);
    length = next.value > best.value ? 1 : length / 3;
    if (length < 1) continue;
    curvature.add(step, best.slope - next.slope);
    best = next;
  }
  PriceTerms learnt = terms_of(shaped(best.at));
  if (examples.least_gap > 0) learnt[kFittedGaps] = {std::log(examples.least_gap), std::log(examples.greatest_gap)};
  return learnt;
}

}  // namespace pmbip::detail
