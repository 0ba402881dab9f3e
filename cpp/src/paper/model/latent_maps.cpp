#include "paper/model/latent_maps.hpp"

#include <cmath>
#include <numbers>
#include <numeric>
#include <unsupported/Eigen/SpecialFunctions>

#include "support/check.hpp"

namespace pmbip::detail {
namespace {

constexpr double kLeastConcentration = 0.1;
constexpr double kMostConcentration = 1e4;

double normal_cdf(double z) { return 0.5 * std::erfc(-z / std::numbers::sqrt2); }

/// The log-odds of the Beta(a, b) quantile at Phi(z), by Newton's method on the log CDF, which is concave.
double beta_log_odds(double a, double b, double z) {
  if (z > 0) return -beta_log_odds(b, a, -z);
  const double target = std::log(normal_cdf(z));
  const double log_beta = Eigen::numext::lgamma(a) + Eigen::numext::lgamma(b) - Eigen::numext::lgamma(a + b);
  double x = std::log(a / b);
  double low = -700;
  double high = 700;
  for (int step = 0; step < 200; ++step) {
    const double cdf = Eigen::numext::betainc(a, b, 1 / (1 + std::exp(-x)));
    const double density = std::exp(a * x - (a + b) * std::log1p(std::exp(x)) - log_beta);
    const double change = (target - std::log(cdf)) * cdf / density;
    if (std::abs(change) < 1e-8) break;
    // A step can overshoot into underflow where the law is narrow; bisection then takes over.
    (std::log(cdf) < target ? low : high) = x;
    x = x + change > low && x + change < high ? x + change : (low + high) / 2;
  }
  return x;
}

StickMap fit_stick(double a, double b) {
  constexpr std::size_t kNodes = 96;
  StickMap coefficients(kNodes, 0.0);
  for (std::size_t node = 0; node < kNodes; ++node) {
    const double x = std::cos(std::numbers::pi * (static_cast<double>(node) + 0.5) / kNodes);
    const double value = beta_log_odds(a, b, kStickRange * x) * kLog2E * 2 / kNodes;
    double previous = x;  // T_{-1} = T_1 starts the recurrence
    double current = 1;
    for (double& coefficient : coefficients) {
      coefficient += value * current;
      previous = std::exchange(current, 2 * x * current - previous);
    }
  }
  coefficients[0] /= 2;
  double dropped = 0;
  while (coefficients.size() > 2 && (dropped += std::abs(coefficients.back())) < 1e-5) coefficients.pop_back();
  return coefficients;
}

}  // namespace

ScalarMap scalar_map(const std::string& name, const Prior& prior, std::size_t row) {
  require(prior.lower < prior.upper, "the prior of ", name, " needs lower < upper, but has [", prior.lower, ", ",
          prior.upper, "]");
  ScalarMap map{prior.kind, row, prior.lower, prior.upper, prior.lower, prior.upper - prior.lower};
  if (prior.kind == Prior::Kind::log_uniform) {
    require(prior.lower >= 1e-30, "the log-uniform prior of ", name, " needs a lower bound above 0, not ", prior.lower);
    map.offset = std::log2(prior.lower);
    map.slope = std::log2(prior.upper / prior.lower);
  } else if (prior.kind == Prior::Kind::truncated_normal) {
    require(prior.sd > 0 && std::isfinite(prior.sd) && std::isfinite(prior.mean), "the normal prior of ", name,
            " needs a finite mean and a positive, finite sd, not ", prior.mean, " and ", prior.sd);
    const double from = (prior.lower - prior.mean) / prior.sd;
    const double to = (prior.upper - prior.mean) / prior.sd;
    map.offset = prior.mean;
    map.slope = prior.sd;
    map.below = normal_cdf(from);
    map.above = normal_cdf(-to);
    map.mass = from > 0 ? normal_cdf(-from) - map.above : normal_cdf(to) - map.below;
    require(map.mass > 1e-12, "the normal prior of ", name, " has next to no mass in [", prior.lower, ", ", prior.upper,
            "]");
    require(to - from > 1e-2, "the normal prior of ", name, " is flat between its bounds: use a uniform prior");
  }
  return map;
}

void check_concentration(std::span<const double> concentration) {
  for (const double alpha : concentration) {
    require(alpha >= kLeastConcentration && alpha <= kMostConcentration, "a Dirichlet concentration must lie in [",
            kLeastConcentration, ", ", kMostConcentration, "], not ", alpha);
  }
}

std::vector<StickMap> stick_maps(std::span<const double> concentration) {
  check_concentration(concentration);
  std::vector<StickMap> sticks;
  for (auto alpha = concentration.begin(); alpha + 1 != concentration.end(); ++alpha) {
    sticks.push_back(fit_stick(*alpha, std::accumulate(alpha + 1, concentration.end(), 0.0)));
  }
  return sticks;
}

}  // namespace pmbip::detail
