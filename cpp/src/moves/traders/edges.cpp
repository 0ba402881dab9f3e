// A taker's edge is the sum of two parts: what anyone gets from orders like theirs, and their own excess over that.
// Each part is averaged over the taker's events, and shrunk by as much as the data show that it varies among takers.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <vector>

#include "moves/traders/baseline.hpp"
#include "moves/traders/judge.hpp"
#include "moves/traders/mixture.hpp"

namespace pmbip::detail {
namespace {

constexpr double kPriorBets = 10;
/// One event's excess is clipped at this many standard deviations of a single markout.
constexpr double kClip = 3;
constexpr double kNormal95 = 1.6448536269514722;
/// Markouts that never vary are given this variance.
constexpr double kLeastVariance = 1e-12;

/// A weighted mean. With no weight it says nothing.
struct Average {
  double sum = 0, weight = 0;

  void add(double value, double by) {
    sum += by * value;
    weight += by;
  }
  /// Multiplies the weights, which leaves the mean as it is.
  void scale(double factor) {
    sum *= factor;
    weight *= factor;
  }
};

/// Adds the posterior mean of a part to the edge of each taker, and its posterior variance to `variances`.
/// The weights are precisions. The prior is a mixture of normals about zero, whose variances rise fourfold.
void add_shrunk(std::span<const Average> parts, std::span<TraderSummary> traders, std::span<double> variances) {
  std::vector<std::size_t> sample;
  double total_noise = 0;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].weight == 0) continue;
    sample.push_back(i);
    total_noise += 1 / parts[i].weight;
  }
  std::array<double, 8> spreads{total_noise / static_cast<double>(sample.size()) / 1024}, prior_counts{};
  for (std::size_t k = 1; k < spreads.size(); ++k) spreads[k] = 4 * spreads[k - 1];
  prior_counts.fill(1.0 / spreads.size());

  const auto posterior_variance = [&](std::size_t i, std::size_t k) { return 1 / (parts[i].weight + 1 / spreads[k]); };
  const auto log_likelihood = [&](std::size_t i, std::span<double> values) {
    for (std::size_t k = 0; k < values.size(); ++k) {
      const double variance = posterior_variance(i, k);
      values[k] = (parts[i].sum * parts[i].sum * variance + std::log(variance / spreads[k])) / 2;
    }
  };
  EmpiricalPrior mixture(log_likelihood, sample, prior_counts);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    const std::span<const double> probabilities = mixture.posterior(i);
    double mean = 0, square = 0;
    for (std::size_t k = 0; k < probabilities.size(); ++k) {
      const double variance = posterior_variance(i, k), centre = parts[i].sum * variance;
      mean += probabilities[k] * centre;
      square += probabilities[k] * (variance + centre * centre);
    }
    traders[i].edge += mean;
    variances[i] += square - mean * mean;
  }
}

/// The variance of the mean of all markouts, with each market as one observation. A few markets understate that, so
/// one more is added, whose bets are as correlated as one taker's may be.
double variance_of_mean(const Records& records, double mean) {
  std::vector<double> sums(records.n_markets());
  double n = 0, squares = 0;
  for (const Bet& bet : records.bets()) {
    if (std::isnan(bet.markout)) continue;
    sums[static_cast<std::size_t>(bet.market)] += bet.markout - mean;
    squares += std::pow(bet.markout - mean, 2);
    ++n;
  }
  const auto n_markets = static_cast<double>(sums.size());
  const double added = squares / n_markets * design_effect(std::max(n / n_markets, 1.0));
  return std::inner_product(sums.begin(), sums.end(), sums.begin(), added) / std::max(n * n, 1.0);
}

}  // namespace

void estimate_edges(const Records& records, std::span<TraderSummary> traders) {
  const Baseline baseline(records, &Bet::markout, {&Bet::level, &Bet::size, &Bet::activity}, kPriorBets);
  std::vector<Average> usual(traders.size()), excess(traders.size());
  Average usual_square;
  for (std::size_t i = 0; i < traders.size(); ++i) {
    double sum_variance = 0;
    for (const Position position : records.positions(i)) {
      double n = 0, expected = 0, residual = 0, variance = 0;
      for (const Bet& bet : position) {
        if (std::isnan(bet.markout)) continue;
        ++n;
        expected += baseline.expected(bet) - baseline.mean();
        residual += bet.markout - baseline.expected(bet);
        variance += std::max(baseline.variance(bet), kLeastVariance);
      }
      if (n == 0) continue;
      const double limit = kClip * std::sqrt(variance / n);
      // Weights by precision would favour quiet markets, in which skill earns less.
      excess[i].add(std::clamp(residual / n, -limit, limit), n / design_effect(n));
      sum_variance += variance / design_effect(n);
      usual[i].add(expected / n, 1);
      usual_square.add(std::pow(expected / n, 2), 1);
    }
    if (sum_variance > 0) excess[i].scale(excess[i].weight / sum_variance);
  }
  const bool has_bets = usual_square.weight > 0;
  for (TraderSummary& trader : traders) trader.edge = has_bets ? baseline.mean() : NAN;
  std::vector<double> variances(traders.size(), variance_of_mean(records, baseline.mean()));
  if (has_bets) {
    // The usual part's noise is its variance from event to event for one taker. All of its variance is one more case.
    double within = usual_square.sum * (1 + 1 / usual_square.weight), freedom = usual_square.weight + 1;
    for (const Average& own : usual) {
      within -= own.weight > 0 ? own.sum * own.sum / own.weight : 0;
      freedom -= own.weight > 0 ? 1 : 0;
    }
    const double noise = std::max(within / freedom, kLeastVariance);
    for (Average& own : usual) own.scale(1 / noise);
    add_shrunk(usual, traders, variances);
    add_shrunk(excess, traders, variances);
  }
  for (std::size_t i = 0; i < traders.size(); ++i) {
    const double half_width = kNormal95 * std::sqrt(std::max(variances[i], 0.0));
    traders[i].edge_lower = traders[i].edge - half_width;
    traders[i].edge_upper = traders[i].edge + half_width;
  }
}

}  // namespace pmbip::detail
