// Targets that are not markets, and whose marginal likelihoods are known.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "paper/inference/target.hpp"

namespace pmbip::testing {

using detail::kLanes;
using detail::Lanes;
using detail::Range;

struct Formula {
  std::string name;
  std::size_t dimension;
  std::function<double(std::span<const double> point, int hypothesis)> log_likelihood;
  std::array<double, 2> log_m;
  std::array<double, 2> mean;  ///< Of the first coordinate's posterior.
  std::vector<std::size_t> steps{};
  std::array<double, 2> variance{};  ///< Likewise.
};

/// Its parameters are its points, and each observation brings an equal share of the formula.
class FormulaTarget : public detail::Target {
 public:
  explicit FormulaTarget(Formula formula, std::size_t observations = 100)
      : formula_(std::move(formula)), observations_(observations) {}

  [[nodiscard]] std::size_t dimension() const override { return formula_.dimension; }
  [[nodiscard]] std::size_t parameters() const override { return dimension(); }
  [[nodiscard]] std::size_t observations() const override { return observations_; }
  [[nodiscard]] std::vector<std::size_t> step_coordinates() const override { return formula_.steps; }

  [[nodiscard]] std::unique_ptr<Target> first(std::size_t count) const override {
    auto part = std::make_unique<FormulaTarget>(formula_, count);
    part->share_ = share_;
    return part;
  }

  void transform(const Lanes* point, Lanes* theta) const override { std::copy_n(point, dimension(), theta); }
  void pull_back(const Lanes* /*point*/, const Lanes* by_theta, Lanes* by_point) const override {
    std::copy_n(by_theta, dimension(), by_point);
  }
  void log_likelihood(const Lanes* theta, Range range, int hypothesis, double* out) const override {
    for (std::size_t lane = 0; lane < kLanes; ++lane) out[lane] = value(draw(theta, lane), range, hypothesis);
  }
  void log_densities(const Lanes* theta, Range range, int hypothesis, Lanes* out) const override {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const auto density = static_cast<float>(value(draw(theta, lane), {0, 1}, hypothesis));
      for (std::size_t t = 0; t < range.size(); ++t) out[t][lane] = density;
    }
  }
  void gradient(const Lanes* theta, Range range, int hypothesis, double* out, Lanes* by_theta) const override {
    constexpr double kStep = 1e-7;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      std::vector<double> point = draw(theta, lane);
      out[lane] = value(point, range, hypothesis);
      for (std::size_t row = 0; row < point.size(); ++row) {
        point[row] += kStep;
        by_theta[row][lane] = static_cast<float>((value(point, range, hypothesis) - out[lane]) / kStep);
        point[row] -= kStep;
      }
    }
  }

 private:
  [[nodiscard]] std::vector<double> draw(const Lanes* theta, std::size_t lane) const {
    std::vector<double> point(dimension());
    for (std::size_t row = 0; row < point.size(); ++row) point[row] = theta[row][lane];
    return point;
  }
  [[nodiscard]] double value(std::span<const double> point, Range range, int hypothesis) const {
    return formula_.log_likelihood(point, hypothesis) * static_cast<double>(range.size()) * share_;
  }

  Formula formula_;
  std::size_t observations_;
  double share_ = 1 / static_cast<double>(observations_);
};

inline double log_normal(double x, double mean, double variance) {
  return -0.5 * ((x - mean) * (x - mean) / variance + std::log(2 * std::numbers::pi * variance));
}

/// Completes a formula, given its likelihood with every coordinate but the first integrated out, by the midpoint rule.
inline Formula integrated(Formula formula, const std::function<double(double first, int hypothesis)>& log_marginal) {
  constexpr double kWidth = 1.0 / 1024;
  for (const int y : {0, 1}) {
    double mass = 0;
    double moment = 0;
    double square = 0;
    for (int cell = -8192; cell < 8192; ++cell) {
      const double z = (cell + 0.5) * kWidth;
      const double weight = kWidth * std::exp(log_normal(z, 0, 1) + log_marginal(z, y));
      mass += weight;
      moment += weight * z;
      square += weight * z * z;
    }
    formula.log_m[y] = std::log(mass);
    formula.mean[y] = moment / mass;
    formula.variance[y] = square / mass - formula.mean[y] * formula.mean[y];
  }
  return formula;
}

/// Each of five coordinates is seen, with noise, to differ by 0.3 from the first, and the first is seen too.
inline Formula gaussian() {
  const auto first = [](double z, int y) { return log_normal(z, y == 1 ? 0.5 : -1, 0.04); };
  const auto whole = [=](std::span<const double> z, int y) {
    double total = first(z[0], y);
    for (const double other : z.subspan(1)) total += log_normal(other, z[0] + 0.3, 0.02);
    return total;
  };
  return integrated({"Gaussian", 6, whole, {}, {}},
                    [=](double z, int y) { return first(z, y) + 5 * log_normal(0, z + 0.3, 1.02); });
}

/// The first coordinate sets the scale of four others (Neal 2003).
inline Formula funnel() {
  const auto variance = [](double z) { return 0.1 * std::exp(1.5 * z); };
  const auto whole = [=](std::span<const double> z, int y) {
    double total = 0;
    for (const double other : z.subspan(1)) total += log_normal(other, 0.6 * y, variance(z[0]));
    return total;
  };
  return integrated({"funnel", 5, whole, {}, {}},
                    [=](double z, int y) { return 4 * log_normal(0, 0.6 * y, 1 + variance(z)); });
}

/// Two modes 30 standard deviations apart, whose weights depend on the hypothesis.
inline Formula two_modes() {
  const auto first = [](double z, int y) {
    const double left = std::log(y == 1 ? 0.1 : 0.7) + log_normal(z, -1, 0.01);
    const double right = std::log(y == 1 ? 0.9 : 0.3) + log_normal(z, 2, 0.01);
    return std::max(left, right) + std::log1p(std::exp(-std::abs(left - right)));
  };
  const auto whole = [=](std::span<const double> z, int y) {
    return first(z[0], y) + log_normal(z[1], 0.5, 0.04) + log_normal(z[2], -0.5, 0.04);
  };
  return integrated({"two modes", 3, whole, {}, {}},
                    [=](double z, int y) { return first(z, y) + 2 * log_normal(0, 0.5, 1.04); });
}

/// A staircase in the first coordinate, as a volume threshold gives.
inline Formula staircase() {
  const auto first = [](double z, int y) { return -std::abs(std::floor(4 * z) - 3 * y); };
  const auto whole = [=](std::span<const double> z, int y) { return first(z[0], y) + log_normal(z[1], 0.5, 0.04); };
  return integrated({"staircase", 2, whole, {}, {}, {0}},
                    [=](double z, int y) { return first(z, y) + log_normal(0, 0.5, 1.04); });
}

}  // namespace pmbip::testing
