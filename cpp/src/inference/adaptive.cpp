// method="auto": rounds of importance sampling, each from a proposal fitted to the rounds before it.
// The first round draws from the prior, which is all that a short history or a tight prior needs.
#include <algorithm>
#include <cmath>
#include <cstdio>

#include "inference/pilot.hpp"
#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

KNOB(kDrawsPerDimension, 100);
constexpr double kLeastDraws = 256;
KNOB(kGrowth, 1.4);
constexpr double kMostDraws = 1 << 16;
/// The pilot learns from this many of the latest rounds, and keeps this share of a first round's size effective.
KNOB(kWindow, 4);
KNOB(kEffectiveShare, 0.2);
KNOB(kFit, 1);
/// Each log m must reach this multiple of tol. Its bias comes from rare, heavy weights, and falls as draws grow.
KNOB(kMarginalTolerance, 0.6);
/// An error bar from fewer effective draws than this, for each dimension, is not believed.
constexpr double kLeastSizePerDimension = 25;
/// Early rounds are left out of the estimate only if that cuts its variance by this factor.
KNOB(kExclusionGain, 2);
/// Heavy tails prolong a run by at most this factor.
constexpr double kPatience = 3;
KNOB(kTrace, 0);

WeightSums operator+(const WeightSums& a, const WeightSums& b) {
  const double top = std::max(a.top, b.top);
  const double of_a = std::exp(a.top - top);
  const double of_b = std::exp(b.top - top);
  return {top, a.sum * of_a + b.sum * of_b, a.square_sum * of_a * of_a + b.square_sum * of_b * of_b};
}

class Rounds {
 public:
  explicit Rounds(const Problem& problem) : problem_(problem), batch_(problem.model.dimension) {}

  void add(std::span<const Source> mixture, double count, std::uint64_t key) {
    Round round{batch_.size(), {}};
    extend(batch_, problem_, mixture, std::min(static_cast<std::size_t>(count), left()), key);
    for (const int y : {0, 1}) round.sums[y] = batch_.weigh(y, 1, weights_[y], round.first);
    rounds_.push_back(round);
  }

  /// From the draws of the rounds whose proposals were good enough to help.
  Marginals estimate() {
    std::array<WeightSums, 2> sums = rounds_.back().sums;
    double least = HUGE_VAL;
    for (auto round = rounds_.rbegin(); round != rounds_.rend(); ++round) {
      if (round != rounds_.rbegin()) sums = {sums[0] + round->sums[0], sums[1] + round->sums[1]};
      const double variance = 1 / sums[0].effective_size() + 1 / sums[1].effective_size();
      if (variance < kExclusionGain * least) first_ = round->first;
      least = std::min(least, variance);
    }
    return average(batch_, first_, weights_);
  }

  // These three refer to the last estimate.
  [[nodiscard]] double counted() const { return static_cast<double>(batch_.size() - first_); }
  [[nodiscard]] double tail_index() const { return std::max(pareto_k(weights_[0]), pareto_k(weights_[1])); }
  [[nodiscard]] Sample sample() const { return to_sample(batch_, first_, weights_); }

  [[nodiscard]] const Batch& batch() const { return batch_; }
  [[nodiscard]] std::size_t count() const { return rounds_.size(); }
  [[nodiscard]] std::size_t window_start() const {
    return rounds_[count() - std::min<std::size_t>(count(), kWindow)].first;
  }
  [[nodiscard]] std::size_t left() const { return std::max(problem_.options.max_draws, batch_.size()) - batch_.size(); }

 private:
  struct Round {
    std::size_t first;
    std::array<WeightSums, 2> sums;
  };

  const Problem& problem_;
  Batch batch_;
  std::vector<Round> rounds_;
  std::size_t first_ = 0;
  std::array<std::vector<float>, 2> weights_;
};

/// By what factor the draws that count must grow.
double shortfall(const Marginals& estimate, double draws, const Problem& problem) {
  const double tol = problem.options.tol;
  const double variance = std::pow(std::max(estimate.log_m_se[0], estimate.log_m_se[1]), 2);
  const double least_size = kLeastSizePerDimension * static_cast<double>(problem.model.dimension);
  return std::max({std::pow(estimate.log_bf_se / tol, 2), variance / std::pow(kMarginalTolerance * tol, 2),
                   least_size * (variance + 1 / draws)});
}

}  // namespace

Marginals adaptive_importance(const Problem& problem, Sample* sample) {
  const std::size_t dimension = problem.model.dimension;
  const double stage = std::max(kLeastDraws, kDrawsPerDimension * static_cast<double>(dimension));
  Random random(problem.seed);
  Rounds rounds(problem);
  Pilot pilot(dimension);
  rounds.add(std::array{Source{Cluster::standard(dimension)}}, stage, random());

  Marginals result;
  double count = stage;
  double patience_ends = HUGE_VAL;
  for (;;) {
    const bool spent = rounds.left() == 0;
    if (pilot.arrived() || rounds.count() == 1 || spent) {
      result = rounds.estimate();
      double need = shortfall(result, rounds.counted(), problem);
      if (kTrace)
        std::printf("drawn %zu used %.0f J %zu se %.3f bf %.3f m1 %.3f %.3f m0 %.3f %.3f\n", rounds.batch().size(),
                    rounds.counted(), pilot.mixture().size(), result.log_bf_se, result.log_m[1] - result.log_m[0],
                    result.log_m[1], result.log_m_se[1], result.log_m[0], result.log_m_se[0]);
      if (need <= 1 || spent) {
        result.pareto_k = rounds.tail_index();
        const auto drawn = static_cast<double>(rounds.batch().size());
        patience_ends = std::min(patience_ends, kPatience * drawn);
        if (result.pareto_k <= kUsableParetoK || spent || drawn >= patience_ends) break;
        need = kGrowth;
      }
      if (pilot.arrived()) {
        const double wanted = 1.2 * (need - 1) * rounds.counted();
        count = std::max(stage, std::min({wanted, kGrowth * count, kMostDraws}));
      }
    }
    const auto points = static_cast<std::size_t>(kFit * std::max(stage, count / 2));
    pilot.learn(rounds.batch(), rounds.window_start(), kEffectiveShare * stage, points, random);
    rounds.add(pilot.mixture(), count, random());
  }

  const bool settled = pilot.arrived() || shortfall(result, rounds.counted(), problem) <= 1;
  if (result.log_bf_se > problem.options.tol || !settled) result.status |= Doubt::budget;
  if (result.pareto_k > kUsableParetoK) result.status |= Doubt::heavy_tails;
  result.evaluations = rounds.batch().size() * problem.periods.size();
  if (sample != nullptr) *sample = rounds.sample();
  return result;
}

}  // namespace pmbip::detail
