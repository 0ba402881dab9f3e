#include "diagnostics/checks/sums.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pmbip::detail {
namespace {

// With enough periods every model is rejected, so a departure must also be at least this large.
constexpr double kLeastGap = 0.05;
constexpr double kLeastCorrelation = 0.1;
constexpr double kLeastFactor = 2;

double two_sided(double z) { return std::erfc(std::abs(z) / std::numbers::sqrt2); }

/// Kolmogorov's statistic at the bins' edges, with the bound of Dvoretzky, Kiefer and Wolfowitz as its p-value.
Check uniformity(const std::array<double, kRankBins>& ranks, double count, double level) {
  if (count == 0) return {};
  double excess = 0;
  double gap = 0;
  for (const double in_bin : ranks) gap = std::max(gap, std::abs(excess += in_bin / count - 1.0 / kRankBins));
  const double p_value = std::min(2 * std::exp(-2 * count * gap * gap), 1.0);
  return {gap, 0, p_value, p_value >= level || gap < kLeastGap};
}

/// By the Poisson deviance, with a continuity correction. Poisson counts vary more than these do.
Check rate(const Occurrences& counts, double level) {
  if (counts.chances == 0) return {};
  const double expected = std::max(counts.expected, 1e-12);
  const double nearer = counts.observed + std::clamp(expected - counts.observed, -0.5, 0.5);
  const double deviance = 2 * (nearer * std::log(nearer / expected) - nearer + expected);
  const double p_value = two_sided(std::sqrt(std::max(deviance, 0.0)));
  const bool is_near = counts.observed < kLeastFactor * expected && expected < kLeastFactor * counts.observed;
  return {counts.observed / counts.chances, counts.expected / counts.chances, p_value, p_value >= level || is_near};
}

/// The sum of products is a martingale, and is scaled by its own quadratic variation.
Check dependence(const LagSums& sums, double level) {
  if (sums.squared_products == 0) return {};
  const double correlation = sums.products / sums.squares;
  const double p_value = two_sided(sums.products / std::sqrt(sums.squared_products));
  return {correlation, 0, p_value, p_value >= level || std::abs(correlation) < kLeastCorrelation};
}

}  // namespace

LagSums& LagSums::operator+=(const LagSums& other) {
  squares += other.squares;
  products += other.products;
  squared_products += other.squared_products;
  return *this;
}

Occurrences& Occurrences::operator+=(const Occurrences& other) {
  chances += other.chances;
  observed += other.observed;
  expected += other.expected;
  return *this;
}

CheckSums& CheckSums::operator+=(const CheckSums& other) {
  std::ranges::transform(ranks, other.ranks, ranks.begin(), std::plus{});
  tails += other.tails;
  reversals += other.reversals;
  direction += other.direction;
  clustering += other.clustering;
  return *this;
}

CheckTable CheckSums::conclude(double level) const {
  const double each = level / static_cast<double>(CheckTable::kChecks);
  return {static_cast<std::size_t>(tails.chances),
          {uniformity(ranks, tails.chances, each), rate(tails, each), dependence(direction, each),
           dependence(clustering, each), rate(reversals, each)},
          ranks};
}

}  // namespace pmbip::detail
