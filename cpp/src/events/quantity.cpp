#include "events/quantity.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "pmbip/history.hpp"

namespace pmbip::detail {
namespace {

/// Three-point Gauss-Legendre on [0, 1], which is exact for a quadratic density times a square.
constexpr std::array kNodes{0.1127016653792583, 0.5, 0.8872983346207417};
constexpr std::array kWeights{5.0 / 18, 8.0 / 18, 5.0 / 18};

/// The strikes are taken to span at least this many standard deviations.
constexpr double kLeastSpan = 0.25;

double normal_density(double z) { return std::exp(-0.5 * z * z) * std::numbers::inv_sqrtpi / std::numbers::sqrt2; }

/// The standard normal quantile, by Newton's method from a function of the log-odds that is within 1% of it.
double probit(double probability) {
  const double tail = std::max(std::min(probability, 1 - probability), kPriceBound);
  const double log_odds = price_to_log_odds(tail);
  double z = 0.6267 * log_odds / std::sqrt(std::sqrt(1 + log_odds * log_odds / 16));
  for (int step = 0; step < 3; ++step) z -= (0.5 * std::erfc(-z / std::numbers::sqrt2) - tail) / normal_density(z);
  return probability < 0.5 ? z : -z;
}

}  // namespace

Quantity::Quantity(std::span<const double> strikes, std::span<const double> cdf)
    : strikes_(strikes), cdf_(cdf), density_(strikes.size()) {
  const std::size_t top = strikes.size() - 1;
  const auto width = [&](std::size_t j) { return strikes[j + 1] - strikes[j]; };
  const auto mean_density = [&](std::size_t j) { return (cdf[j + 1] - cdf[j]) / width(j); };
  const auto slope = [&](std::size_t from, std::size_t to) {
    return (probit(cdf[to]) - probit(cdf[from])) / (strikes[to] - strikes[from]);
  };
  ends_ = {probit(cdf[0]), probit(cdf[top])};
  // Far strikes rest at the lowest tick, which would make a tail endless. So it is no flatter than the whole ladder,
  // nor so flat that the median lies beyond the strikes by more than half their span.
  const double span = std::max({ends_[1] - ends_[0], 2 * ends_[0], -2 * ends_[1], kLeastSpan});
  const double least = span / (strikes[top] - strikes[0]);
  tail_slopes_ = {std::max(slope(0, 1), least), std::max(slope(top - 1, top), least)};
  density_[0] = std::min(tail_slopes_[0] * normal_density(ends_[0]), 3 * mean_density(0));
  density_[top] = std::min(tail_slopes_[1] * normal_density(ends_[1]), 3 * mean_density(top - 1));
  for (std::size_t j = 1; j < top; ++j) {
    const double below = mean_density(j - 1);
    const double above = mean_density(j);
    const double share = (width(j - 1) + 2 * width(j)) / (3 * (width(j - 1) + width(j)));
    density_[j] = below > 0 && above > 0 ? 1 / (share / below + (1 - share) / above) : 0;
  }
}

std::array<double, 3> Quantity::cubic(std::size_t strike) const {
  const double width = strikes_[strike + 1] - strikes_[strike];
  const double mass = cdf_[strike + 1] - cdf_[strike];
  const double start = width * density_[strike];
  const double end = width * density_[strike + 1];
  return {start, 3 * mass - 2 * start - end, start + end - 2 * mass};
}

double Quantity::quantile(double level) const {
  if (level <= cdf_.front()) return strikes_.front() + std::min(probit(level) - ends_[0], 0.0) / tail_slopes_[0];
  if (level > cdf_.back()) return strikes_.back() + std::max(probit(level) - ends_[1], 0.0) / tail_slopes_[1];
  const auto strike = static_cast<std::size_t>(std::ranges::lower_bound(cdf_, level) - cdf_.begin()) - 1;
  const auto [c0, c1, c2] = cubic(strike);
  double t = 0.5;
  double step = 0.25;
  for (int bit = 0; bit < 30; ++bit, step /= 2) {
    t += std::copysign(step, level - cdf_[strike] - t * (c0 + t * (c1 + t * c2)));
  }
  return strikes_[strike] + t * (strikes_[strike + 1] - strikes_[strike]);
}

std::pair<double, double> Quantity::mean_and_sd() const {
  const double origin = 0.5 * (strikes_.front() + strikes_.back());
  double first = 0;
  double second = 0;
  const auto add_tail = [&](double start, double mass, double z, double scale) {
    // The integrals of d and d^2 over a standard normal tail that ends at z, with d the distance from that end.
    const double distance = std::max(normal_density(z) + z * mass, 0.0);
    const double square = std::max(mass + z * distance, 0.0);
    first += mass * start + scale * distance;
    second += mass * start * start + 2 * start * scale * distance + scale * scale * square;
  };
  add_tail(strikes_.front() - origin, cdf_.front(), ends_[0], -1 / tail_slopes_[0]);
  add_tail(strikes_.back() - origin, 1 - cdf_.back(), -ends_[1], 1 / tail_slopes_[1]);
  for (std::size_t strike = 0; strike + 1 < strikes_.size(); ++strike) {
    const auto [c0, c1, c2] = cubic(strike);
    for (std::size_t k = 0; k < kNodes.size(); ++k) {
      const double t = kNodes[k];
      const double mass = kWeights[k] * (c0 + t * (2 * c1 + 3 * t * c2));
      const double x = strikes_[strike] - origin + t * (strikes_[strike + 1] - strikes_[strike]);
      first += mass * x;
      second += mass * x * x;
    }
  }
  return {origin + first, std::sqrt(std::max(second - first * first, 0.0))};
}

}  // namespace pmbip::detail
