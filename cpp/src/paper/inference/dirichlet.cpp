#include "paper/inference/dirichlet.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unsupported/Eigen/SpecialFunctions>

namespace pmbip::detail {
namespace {

constexpr double kLeastGamma = 1e-20;
constexpr double kLeastTail = 1e-12;

/// The log of a Dirichlet's normaliser.
double log_beta(std::span<const double> alpha) {
  double total = -Eigen::numext::lgamma(std::accumulate(alpha.begin(), alpha.end(), 0.0));
  for (const double value : alpha) total += Eigen::numext::lgamma(value);
  return total;
}

/// d x / d alpha at a fixed quantile of Gamma(alpha): the implicit gradient of Figurnov, Mohamed and Mnih (2018).
/// The exact series is slow for a large alpha, where Wilson and Hilferty's normal law for the cube root is
/// within 0.1%.
double gamma_slope(double alpha, double x) {
  if (alpha < 8) return Eigen::numext::gamma_sample_der_alpha(alpha, x);
  const double root = std::cbrt(x / alpha);
  return x / alpha * (1 + 1.5 * (1 + 1 / (9 * alpha) - root) / root);
}

}  // namespace

DirichletBlock::DirichletBlock(std::span<const double> log_alpha, Random& random) {
  for (const double logarithm : log_alpha) {
    const double alpha = alpha_.emplace_back(std::exp(logarithm));
    for (double& total : total_) total += gamma_.emplace_back(std::max(random.gamma(alpha), kLeastGamma));
  }
}

void DirichletBlock::write(Lanes* theta) const {
  for (std::size_t k = 0; k < alpha_.size(); ++k) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) theta[k][lane] = static_cast<float>(share(k, lane));
  }
}

double DirichletBlock::log_ratio(std::span<const double> prior) const {
  if (alpha_.empty()) return 0;
  double total = 0;
  for (std::size_t k = 0; k < alpha_.size(); ++k) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) total += (prior[k] - alpha_[k]) * std::log(share(k, lane));
  }
  return total / kLanes + log_beta(alpha_) - log_beta(prior);
}

void DirichletBlock::slopes(std::span<const double> prior, const Lanes* by_theta, std::span<double> out) const {
  std::ranges::fill(out, 0);
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const auto by_log_share = [&](std::size_t k) { return share(k, lane) * by_theta[k][lane] + prior[k] - alpha_[k]; };
    double common = 0;
    for (std::size_t k = 0; k < alpha_.size(); ++k) common += by_log_share(k);
    for (std::size_t k = 0; k < alpha_.size(); ++k) {
      const double x = gamma_[k * kLanes + lane];
      out[k] += (by_log_share(k) - share(k, lane) * common) / x * gamma_slope(alpha_[k], x) * alpha_[k] / kLanes;
    }
  }
}

void DirichletBlock::to_points(std::span<const double> prior, Lanes* point) const {
  for (std::size_t lane = 0; lane < kLanes && !alpha_.empty(); ++lane) {
    double rest = gamma_[(alpha_.size() - 1) * kLanes + lane];
    double prior_rest = prior.back();
    for (std::size_t k = alpha_.size() - 1; k-- > 0; prior_rest += prior[k]) {
      rest += gamma_[k * kLanes + lane];
      const double below = Eigen::numext::betainc(prior[k], prior_rest, gamma_[k * kLanes + lane] / rest);
      point[k][lane] = static_cast<float>(Eigen::numext::ndtri(std::clamp(below, kLeastTail, 1 - kLeastTail)));
    }
  }
}

}  // namespace pmbip::detail
