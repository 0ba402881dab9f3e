#include "inference/adaptive.hpp"

#include <algorithm>
#include <cmath>

#include "inference/tally.hpp"
#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

/// Once the pilot has arrived, each round has up to this many times the draws of the last, and up to this many.
constexpr double kGrowth = 1.6;
constexpr double kMostDraws = 1 << 16;
/// A round aims this far past what seems enough, which is cheaper than falling just short.
constexpr double kMargin = 1.1;
/// Each log m must reach tol too, and half of it where less than this share of the draws is effective. There rare,
/// heavy weights bias it, and only more draws find them.
constexpr double kEvenShare = 0.25;
/// An error bar from fewer effective draws than this, for each dimension, is not believed.
constexpr double kLeastSizePerDimension = 25;
/// Heavy tails prolong a run by at most this factor.
constexpr double kPatience = 3;
/// Each outcome's proposal gets at least this share of the draws.
constexpr double kLeastShare = 0.15;

/// By what factor the draws must grow.
double shortfall(const Tally& tally, double tol, std::size_t dimension) {
  const Marginals now = tally.estimate();
  const bool even = tally.effective_size() >= kEvenShare * static_cast<double>(tally.draws());
  const double error = std::max(now.log_bf_se, std::ranges::max(now.log_m_se) * (even ? 1 : 2));
  return std::max(std::pow(error / tol, 2),
                  kLeastSizePerDimension * static_cast<double>(dimension) / tally.effective_size());
}

/// The tally's estimate, with its errors widened for heavy tails.
Marginals allow_for_tails(const Tally& tally, const Batch& batch) {
  Marginals result = tally.estimate();
  // Pareto k reads only the shape of the largest weights, and can be high while they are all but even. A heavy tail
  // also puts a sizeable share of the variance on one draw.
  if (tally.dominance() > 0.1) {
    std::vector<float> weights;
    for (const int y : {0, 1}) {
      batch.weigh(y, 1, weights, batch.size() - tally.draws());
      result.pareto_k = std::max(result.pareto_k, pareto_k(weights));
    }
  }
  // As k nears 1/2 and passes it, most samples lack the weights that make up the variance, and so understate it.
  // The line is fitted to repeated runs on simulated histories of 25 to 1,000 observations.
  const double allowance = std::clamp(1 + 4 * (result.pareto_k - 0.45), 1.0, 2.0);
  for (double* const error : {&result.log_bf_se, &result.log_m_se.front(), &result.log_m_se.back()})
    *error *= allowance;
  return result;
}

}  // namespace

Marginals sample_in_rounds(const Problem& problem, Pilot pilot, std::size_t budget, Sample* sample) {
  const double tol = problem.options.tol;
  const std::size_t dimension = problem.target.dimension();
  Random random(problem.seed);
  Batch batch(dimension);
  Tally tally;
  double count = pilot.least_round();
  double share_of_yes = 0.5;
  double patience_ends = HUGE_VAL;

  for (;;) {
    const std::size_t first = batch.size();
    extend(batch, problem, pilot.proposal(share_of_yes), std::min(static_cast<std::size_t>(count), budget - first),
           random());
    tally.add(batch, first);
    const auto drawn = static_cast<double>(batch.size());
    const bool spent = batch.size() >= budget;
    double need = shortfall(tally, tol, dimension);

    if (need <= 1 || spent) {
      Marginals result = allow_for_tails(tally, batch);
      patience_ends = std::min(patience_ends, kPatience * drawn);
      const bool heavy = result.pareto_k > kUsableParetoK;
      if (spent || (result.log_bf_se <= tol && (!heavy || drawn >= patience_ends))) {
        // With a handful of effective draws the error bar means nothing, however small it is.
        if (result.log_bf_se > tol || shortfall(tally, HUGE_VAL, dimension) > 1) result.status |= Doubt::budget;
        if (heavy) result.status |= Doubt::heavy_tails;
        result.evaluations = batch.evaluations;
        if (sample != nullptr) *sample = to_sample(batch, batch.size() - tally.draws());
        return result;
      }
      need = kGrowth;
    }

    const bool on_target = pilot.arrived();
    pilot.learn(batch, random);
    if (on_target) {
      // The outcome with the larger error gets more of the draws.
      const auto [no, yes] = tally.estimate().log_m_se;
      share_of_yes = std::clamp((yes + 1e-9) / (yes + no + 2e-9), kLeastShare, 1 - kLeastShare);
      const double wanted = (kMargin * need - 1) * static_cast<double>(tally.draws());
      count = std::max(pilot.least_round(), std::min({wanted, kGrowth * count, kMostDraws}));
    } else {
      tally = {};  // Rounds aimed at a tempered posterior would add only noise.
      count = pilot.round_to_advance();
    }
  }
}

// The first round draws from the prior, which is all that a short history or a tight prior needs.
Marginals adaptive_importance(const Problem& problem, Sample* sample) {
  return sample_in_rounds(problem, Pilot(problem.target.dimension(), problem.target.observations()),
                          problem.options.max_draws, sample);
}

}  // namespace pmbip::detail
