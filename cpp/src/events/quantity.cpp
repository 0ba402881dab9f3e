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

/// For x in [0, 1), by its series and Euler's reflection.
double dilogarithm(double x) {
  const double small = std::min(x, 1 - x);
  double sum = 0;
  double power = small;
  for (int k = 1; power > 1e-14; ++k, power *= small) sum += power / (k * k);
  return x <= 0.5 ? sum : std::numbers::pi * std::numbers::pi / 6 - std::log(x) * std::log1p(-x) - sum;
}

/// The integrals of d and d^2 over a logistic tail of this mass and unit slope, with d the distance from its start.
std::pair<double, double> tail_moments(double mass) {
  mass = std::min(mass, 1 - kPriceBound);
  const double first = -std::log1p(-mass);
  return {first, 2 * dilogarithm(mass) + first * first};
}

}  // namespace

Quantity::Quantity(std::span<const double> strikes, std::span<const double> cdf)
    : strikes_(strikes), cdf_(cdf), density_(strikes.size()) {
  const std::size_t top = strikes.size() - 1;
  const auto width = [&](std::size_t j) { return strikes[j + 1] - strikes[j]; };
  const auto mean_density = [&](std::size_t j) { return (cdf[j + 1] - cdf[j]) / width(j); };
  const auto slope = [&](std::size_t from, std::size_t to) {
    return (price_to_log_odds(cdf[to]) - price_to_log_odds(cdf[from])) / (strikes[to] - strikes[from]);
  };
  // Far strikes rest at the lowest tick, which would make a tail endless. So it is no flatter than the whole ladder.
  const double least = std::max(slope(0, top), 1 / (strikes[top] - strikes[0]));
  tail_slopes_ = {std::max(slope(0, 1), least), std::max(slope(top - 1, top), least)};
  density_[0] = std::min(tail_slopes_[0] * cdf[0] * (1 - cdf[0]), 3 * mean_density(0));
  density_[top] = std::min(tail_slopes_[1] * cdf[top] * (1 - cdf[top]), 3 * mean_density(top - 1));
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
  const auto beyond = [&](double edge) { return price_to_log_odds(level) - price_to_log_odds(edge); };
  if (level <= cdf_.front()) return strikes_.front() + beyond(cdf_.front()) / tail_slopes_[0];
  if (level > cdf_.back()) return strikes_.back() + beyond(cdf_.back()) / tail_slopes_[1];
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
  const auto add_tail = [&](double start, double mass, double scale) {
    const auto [distance, square] = tail_moments(mass);
    first += mass * start + scale * distance;
    second += mass * start * start + 2 * start * scale * distance + scale * scale * square;
  };
  add_tail(strikes_.front() - origin, cdf_.front(), -1 / tail_slopes_[0]);
  add_tail(strikes_.back() - origin, 1 - cdf_.back(), 1 / tail_slopes_[1]);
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
