// The law is fitted to the prices by least squares, in which a price at the floor counts only if the law exceeds it.
// The prices are not scaled to a total, since what they leave over is the best evidence of what the floor hides.
#include "events/floors.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "simd/number.hpp"
#include "support/normal.hpp"

namespace pmbip::detail {
namespace {

using Eigen::Matrix4d;
using Eigen::Vector4d;

enum Parameter : unsigned char { kCentre, kLogScale, kSkew, kTailWeight };

constexpr int kRounds = 5;
constexpr int kFillingRounds = 8;
/// A price is off by its rounding to a cent, and by this share of itself.
constexpr double kRoundingError = 0.003;
constexpr double kRelativeError = 0.04;
/// A price that is rounded to the floor may stand for this many times as much.
constexpr double kMostOverFloor = 1.3;
/// A law that is right leaves a dispersion of up to about this.
constexpr double kUsualDispersion = 1.5;
constexpr double kSlowestDecay = 0.8;

/// P(X <= x) = Phi(w (1 + w^2 / 4)^-k), where w = 3 (cbrt(1 + v u) - 1) / v and u = (x - centre) / scale. For k = 0 it
/// is Wilson and Hilferty's (1931) gamma law, with a skew of about 2 v. For k > 0 its tails are heavier. The
/// derivatives are by the parameters, with the centre in units of the scale.
std::pair<double, Vector4d> cdf_and_slopes(const Vector4d& law, double u) {
  const double v = law[kSkew];
  if (v * u < -0.999 || std::abs(u) > 30) return {u > 0 ? 1 : 0, Vector4d::Zero()};
  const double root = std::cbrt(1 + v * u);
  const double w = 3 * u / (1 + root + root * root);
  const double log_base = std::log(1 + w * w / 4);
  const double factor = std::exp(-law[kTailWeight] * log_base);
  const double density = normal_density(w * factor);
  const double by_w = density * factor * (1 - 2 * law[kTailWeight] * w * w / (4 + w * w));
  const double by_u = by_w / (root * root);
  return {normal_cdf(w * factor),
          {-by_u, -by_u * u, -by_u * w * w * (1 + 2 * root) / 9, -density * w * factor * log_base}};
}

/// The normal law with the mean and the variance of the brackets above the floor.
Vector4d first_law(const Event& event) {
  // An open bracket counts as being as wide as its neighbour.
  const std::vector<double>& edges = event.edges;
  const double low = 2 * edges[1] - edges[2];
  const double high = 2 * edges.end()[-2] - edges.end()[-3];
  double total = 0;
  double sum = 0;
  double squares = 0;
  for (const Member& member : event.members) {
    const double weight = is_bounded_by_floor(member) ? 0 : member.belief.price();
    const double from = std::max(member.lower, low) - edges[1];
    const double to = std::min(member.upper, high) - edges[1];
    total += weight;
    sum += weight * (from + to) / 2;
    squares += weight * (from * from + from * to + to * to) / 3;
  }
  return {edges[1] + sum / total, 0.5 * std::log(std::max(squares / total - square(sum / total), 1e-200)), 0, 0};
}

struct FittedLaw {
  std::vector<double> mass;  ///< Of each cell.
  double dispersion;         ///< The mean square of the prices' residuals over their variances, and at least 1.
};

FittedLaw fit_law(const Event& event) {
  // The prior is centred on the first law.
  const Vector4d precision = Vector4d(0.3, 0.3, 0.2, 0.1).cwiseAbs2().cwiseInverse();
  const Vector4d longest_step(0.5, 0.4, 0.3, 0.1);
  const Vector4d least(-HUGE_VAL, -HUGE_VAL, -0.8, -0.05);
  const Vector4d most(HUGE_VAL, HUGE_VAL, 0.8, 0.25);
  const Vector4d first = first_law(event);
  Vector4d law = first;
  std::vector<std::pair<double, Vector4d>> at_edges(event.edges.size());
  double dispersion = 1;
  for (int round = 0;; ++round) {
    const double scale = std::exp(law[kLogScale]);
    std::ranges::transform(event.edges, at_edges.begin(),
                           [&](double edge) { return cdf_and_slopes(law, (edge - law[kCentre]) / scale); });
    if (round == kRounds) break;
    Matrix4d curvature = Matrix4d::Zero();
    Vector4d slope = Vector4d::Zero();
    double misfit = 0;
    double count = 0;
    for (const Member& member : event.members) {
      const double mass = at_edges[member.to].first - at_edges[member.from].first;
      const bool is_bound = is_bounded_by_floor(member);
      const double price = member.belief.price() * (is_bound ? kMostOverFloor : 1);
      if (is_bound && mass < price) continue;
      const Vector4d slopes = at_edges[member.to].second - at_edges[member.from].second;
      const double weight = 1 / (square(kRoundingError) + square(kRelativeError * price));
      curvature += weight * slopes * slopes.transpose();
      slope += weight * (price - mass) * slopes;
      misfit += weight * square(price - mass);
      count += 1;
    }
    // Prices that the law fits badly say that much less about its shape.
    dispersion = std::max(misfit / count, 1.0);
    curvature.diagonal() += dispersion * precision;
    Vector4d departure = law - first;
    departure[kCentre] /= scale;
    slope -= dispersion * precision.cwiseProduct(departure);
    Vector4d step = curvature.inverse() * slope;
    step /= std::max(step.cwiseAbs().cwiseQuotient(longest_step).maxCoeff(), 1.0);
    step[kCentre] *= scale;
    law = (law + step).cwiseMax(least).cwiseMin(most);
  }
  std::vector<double> mass(event.edges.size() - 1);
  for (std::size_t j = 0; j < mass.size(); ++j) mass[j] = std::max(at_edges[j + 1].first - at_edges[j].first, 0.0);
  return {mass, dispersion};
}

/// With no law: from each bracket above the floor, probabilities keep falling at the rate at which they reach the
/// floor.
std::vector<double> decaying_masses(const Event& event) {
  std::vector<double> mass(event.edges.size() - 1);
  const auto sweep = [&](auto member, const auto& end) {
    for (double priced = 0, share = 0; member != end; ++member) {
      const double price = member->belief.price();
      if (is_bounded_by_floor(*member)) {
        share *= std::min(price / std::max(priced, price), kSlowestDecay);
        mass[member->from] += share;
      } else {
        priced = share = price;
      }
    }
  };
  sweep(event.members.begin(), event.members.end());
  sweep(event.members.rbegin(), event.members.rend());
  return mass;
}

}  // namespace

std::vector<double> floor_masses(const Event& event) {
  const auto floors = std::ranges::count_if(event.members, is_bounded_by_floor);
  if (floors == 0 || floors == std::ssize(event.members) || event.edges.size() < 4) return {};
  // The worse the law fits, the more the floors follow their neighbours, and hold what the other prices leave over.
  const FittedLaw law = fit_law(event);
  const double trust = std::min(std::sqrt(kUsualDispersion / law.dispersion), 1.0);
  std::vector<double> mass = decaying_masses(event);
  const auto capped = [](const Member& member, double value) {
    return std::min(value, kMostOverFloor * member.belief.price());
  };
  double left_over = 1;
  double by_law = 0;
  for (const Member& member : event.members) {
    if (is_bounded_by_floor(member)) {
      by_law += capped(member, law.mass[member.from]);
      mass[member.from] = capped(member, std::lerp(mass[member.from], law.mass[member.from], trust));
    } else {
      left_over -= member.belief.price();
    }
  }
  const double wanted = std::lerp(std::max(left_over, 0.0), by_law, trust);
  // Each round passes what the nearest brackets cannot hold to those beyond them.
  for (int round = 0; round < kFillingRounds; ++round) {
    const double scale = wanted / std::accumulate(mass.begin(), mass.end(), 1e-300);
    for (const Member& member : event.members) mass[member.from] = capped(member, scale * mass[member.from]);
  }
  return mass;
}

}  // namespace pmbip::detail
