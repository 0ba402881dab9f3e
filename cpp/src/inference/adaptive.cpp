// method="auto": rounds of importance sampling, each from a proposal fitted to the rounds before it.
// The first round draws from the prior, which is all that a short history or a tight prior needs.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "inference/pilot.hpp"
#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// After the pilot, each round has up to this many times the draws of the last, and up to this many.
constexpr double kGrowth = 1.4;
constexpr double kMostDraws = 1 << 16;
/// The pilot learns from this many of the latest rounds, and keeps this share of a first round's size effective.
constexpr std::size_t kWindow = 3;
constexpr double kEffectiveShare = 0.2;
/// It fits to this many points for each draw of a first round, or for every two of a later one.
constexpr double kFitShare = 0.7;
/// Later proposals are better, so a draw counts as its position to this power. A schedule that is fixed in
/// advance adds no bias, unlike weighing rounds by their own variance.
constexpr double kCreditPower = 1.5;
/// Each log m must reach tol too, and half of it where less than this share of the draws is effective. There rare,
/// heavy weights bias it, and only more draws find them.
constexpr double kEvenShare = 0.25;
/// An error bar from fewer effective draws than this, for each dimension, is not believed.
constexpr double kLeastSizePerDimension = 25;
/// Heavy tails prolong a run by at most this factor.
constexpr double kPatience = 3;
/// Each outcome's proposal gets at least this share of the draws.
constexpr double kLeastShare = 0.15;

/// Pareto k reads only the shape of the largest weights, and can be high while they are all but even. A heavy tail
/// also puts a sizeable share of the variance on one draw.
bool is_dominated(std::span<const float> weights) {
  const double largest = std::ranges::max(weights);
  return largest * largest > 0.1 * std::transform_reduce(weights.begin(), weights.end(), weights.begin(), 0.0);
}

/// As k nears 1/2 and passes it, most samples lack the weights that make up the variance, and so understate it.
/// The line is fitted to repeated runs on simulated histories of 25 to 1,000 periods.
double tail_allowance(double k) { return std::clamp(1 + 4 * (k - 0.45), 1.0, 2.0); }

/// The sums over weights, each times its draw's credit, from which the estimates follow.
class Tally {
 public:
  /// Takes the batch's draws from `first` on, and folds their credit into their log_ratio.
  void add(Batch& batch, std::size_t first) {
    const auto count = static_cast<double>(batch.size() - first);
    const double credit = std::pow(static_cast<double>(first) + count / 2, kCreditPower);
    const auto log_credit = static_cast<float>(std::log(credit));
    for (float& ratio : std::span(batch.log_ratio).subspan(first)) ratio += log_credit;

    std::array<double, 2> fresh{};
    for (const int y : {0, 1}) {
      const WeightSums round = batch.weigh(y, 1, weights_[y], first);
      WeightSums& sums = sums_[y];
      const double top = draws_ == 0 ? round.top : std::max(sums.top, round.top);
      const double former = draws_ == 0 ? 0 : std::exp(sums.top - top);
      fresh[y] = std::exp(round.top - top);
      sums = {top, former * sums.sum + fresh[y] * round.sum,
              former * former * sums.square_sum + fresh[y] * fresh[y] * round.square_sum};
      cross_sum_ *= former;
    }
    cross_sum_ +=
        fresh[0] * fresh[1] * std::transform_reduce(weights_[0].begin(), weights_[0].end(), weights_[1].begin(), 0.0);
    draws_ += count;
    credit_ += count * credit;
    square_credit_ += count * credit * credit;
  }

  /// With standard errors by the delta method. The two outcomes' errors partly cancel, as they share draws.
  [[nodiscard]] Marginals estimate() const {
    Marginals marginals;
    double variance = -2 * cross_sum_ / (sums_[0].sum * sums_[1].sum);
    for (const int y : {0, 1}) {
      const double spread = 1 / sums_[y].effective_size();
      marginals.log_m[y] = sums_[y].top + std::log(sums_[y].sum / credit_);
      marginals.log_m_se[y] = std::sqrt(std::max(spread - square_credit_ / (credit_ * credit_), 0.0));
      variance += spread;
    }
    marginals.log_bf_se = std::sqrt(std::max(variance, 0.0));
    return marginals;
  }

  /// By what factor the draws must grow.
  [[nodiscard]] double shortfall(double tol, std::size_t dimension) const {
    const Marginals now = estimate();
    const double size = std::min(sums_[0].effective_size(), sums_[1].effective_size());
    const double error = std::max(now.log_bf_se, std::ranges::max(now.log_m_se) * (size < kEvenShare * draws_ ? 2 : 1));
    return std::max(std::pow(error / tol, 2), kLeastSizePerDimension * static_cast<double>(dimension) / size);
  }

  [[nodiscard]] std::size_t draws() const { return static_cast<std::size_t>(draws_); }

 private:
  std::array<WeightSums, 2> sums_{};
  double cross_sum_ = 0;
  double draws_ = 0;
  double credit_ = 0;
  double square_credit_ = 0;
  std::array<std::vector<float>, 2> weights_;
};

}  // namespace

Marginals adaptive_importance(const Problem& problem, Sample* sample) {
  const Options& options = problem.options;
  const std::size_t dimension = problem.model.dimension;
  Random random(problem.seed);
  Batch batch(dimension);
  Pilot pilot(dimension, problem.periods.size());
  const double stage = pilot.round_size();
  Tally tally;
  std::vector<std::size_t> starts;
  std::vector<Source> mixture{{Cluster::standard(dimension)}};
  std::array<std::vector<float>, 2> weights;
  double count = stage;
  double share_of_yes = 0.5;
  double patience_ends = HUGE_VAL;

  for (;;) {
    starts.push_back(batch.size());
    extend(batch, problem, mixture, std::min(static_cast<std::size_t>(count), options.max_draws - batch.size()),
           random());
    tally.add(batch, starts.back());
    const auto drawn = static_cast<double>(batch.size());
    const bool spent = batch.size() >= options.max_draws;
    double need = tally.shortfall(options.tol, dimension);

    if (need <= 1 || spent) {
      const std::size_t first = batch.size() - tally.draws();
      Marginals result = tally.estimate();
      average(batch, first, weights);  // for its weights alone: it knows nothing of the credits
      if (std::ranges::any_of(weights, is_dominated)) {
        result.pareto_k = std::max(pareto_k(weights[0]), pareto_k(weights[1]));
      }
      for (double* const error : {&result.log_bf_se, &result.log_m_se.front(), &result.log_m_se.back()}) {
        *error *= tail_allowance(result.pareto_k);
      }
      patience_ends = std::min(patience_ends, kPatience * drawn);
      const bool heavy = result.pareto_k > kUsableParetoK;
      if (spent || (result.log_bf_se <= options.tol && (!heavy || drawn >= patience_ends))) {
        // With a handful of effective draws the error bar means nothing, however small it is.
        if (result.log_bf_se > options.tol || tally.shortfall(HUGE_VAL, dimension) > 1) result.status |= Doubt::budget;
        if (heavy) result.status |= Doubt::heavy_tails;
        result.evaluations = batch.size() * problem.periods.size();
        if (sample != nullptr) *sample = to_sample(batch, first, weights);
        return result;
      }
      need = kGrowth;
    }

    if (pilot.arrived()) {
      // The outcome with the larger error gets more of the draws.
      const auto [no, yes] = tally.estimate().log_m_se;
      share_of_yes = std::clamp((yes + 1e-9) / (yes + no + 2e-9), kLeastShare, 1 - kLeastShare);
      const double wanted = (need - 1) * static_cast<double>(tally.draws());
      count = std::max(stage, std::min({wanted, kGrowth * count, kMostDraws}));
    } else {
      tally = {};  // Rounds aimed at a tempered posterior would add only noise.
    }
    const auto points = static_cast<std::size_t>(kFitShare * std::max(stage, count / 2));
    pilot.learn(batch, starts[starts.size() - std::min(starts.size(), kWindow)], kEffectiveShare * stage, points,
                random);
    mixture = pilot.mixture(share_of_yes);
  }
}

}  // namespace pmbip::detail
