#include "forecast/regression.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;

/// Imaginary events in which the last price is exactly right. They make a forecast pay for leaving the price,
/// whatever the scale of its features, and so decide the fit while real events are few.
constexpr double kCalibratedEvents = 1;

struct Problem {
  MatrixXd features;
  VectorXd offset;
  ArrayXd target, weight;
};

struct NormalPrior {
  ArrayXd mean, sd;
  double log_probability = 0;
};

struct Fit {
  Coefficients coefficients;
  double log_evidence;
};

std::vector<NormalPrior> combinations(const std::vector<Term>& terms, Index size) {
  std::vector<NormalPrior> priors{{ArrayXd(size), ArrayXd(size)}};
  Index first = 0;
  for (const Term& term : terms) {
    std::vector<NormalPrior> longer;
    for (const Hypothesis& hypothesis : term.hypotheses) {
      for (NormalPrior prior : priors) {
        prior.mean.segment(first, term.features.cols()) = hypothesis.mean;
        prior.sd.segment(first, term.features.cols()) = hypothesis.sd;
        prior.log_probability += std::log(hypothesis.probability);
        longer.push_back(std::move(prior));
      }
    }
    priors = std::move(longer);
    first += term.features.cols();
  }
  return priors;
}

/// Newton's method with step halving. The objective is strictly concave.
Fit fit(const Problem& problem, const NormalPrior& prior) {
  ArrayXd probability;
  const auto log_posterior = [&](const VectorXd& at) {
    const ArrayXd log_odds = problem.offset + problem.features * at;
    const ArrayXd tail = (-log_odds.abs()).exp();
    probability = (log_odds > 0).select(1, tail) / (1 + tail);
    return (problem.weight * (problem.target * log_odds - log_odds.max(0.0) - (1 + tail).log())).sum() -
           0.5 * ((at.array() - prior.mean) / prior.sd).square().sum();
  };
  const ArrayXd precision = prior.sd.square().inverse();
  VectorXd point = prior.mean;
  double value = log_posterior(point);
  Eigen::LDLT<MatrixXd> curvature;
  for (int iteration = 0; iteration < 100; ++iteration) {
    const VectorXd information = problem.weight * probability * (1 - probability);
    curvature.compute(problem.features.transpose() * information.asDiagonal() * problem.features +
                      MatrixXd(precision.matrix().asDiagonal()));
    const VectorXd slope = problem.features.transpose() * (problem.weight * (problem.target - probability)).matrix() -
                           (precision * (point.array() - prior.mean)).matrix();
    VectorXd step = curvature.solve(slope);
    if (!(step.dot(slope) > 1e-8)) break;
    double next = log_posterior(point + step);
    for (int halving = 0; halving < 60 && !(next >= value); ++halving) next = log_posterior(point + (step /= 2));
    if (!(next > value)) break;
    point += step;
    value = next;
  }
  return {{point, curvature.solve(MatrixXd::Identity(point.size(), point.size()))},
          prior.log_probability + value - prior.sd.log().sum() - 0.5 * curvature.vectorD().array().abs().log().sum()};
}

}  // namespace

Coefficients regress(Training& training, const VectorXd& offset, const std::vector<Term>& terms, std::size_t fold) {
  const Index count = offset.size();
  Problem problem{MatrixXd(count, 0), offset, ArrayXd(count), ArrayXd(count)};
  for (const Term& term : terms) {
    problem.features.conservativeResize(count, problem.features.cols() + term.features.cols());
    problem.features.rightCols(term.features.cols()) = term.features;
  }
  const double imaginary = kCalibratedEvents / static_cast<double>(training.events);
  for (Index i = 0; i < count; ++i) {
    const Example& market = training.markets[static_cast<std::size_t>(i)];
    const double real = market.fold() == fold ? 0 : 1;
    problem.weight[i] = market.weight * (real + imaginary);
    problem.target[i] = (real * market.outcome + imaginary * sigmoid(market.last_log_odds)) / (real + imaginary);
  }

  const Index size = problem.features.cols();
  std::vector<Fit> fits;
  for (const NormalPrior& prior : combinations(terms, size)) {
    training.check_cancelled();
    fits.push_back(fit(problem, prior));
  }
  const double top = std::ranges::max(fits, {}, &Fit::log_evidence).log_evidence;
  Coefficients average{VectorXd::Zero(size), MatrixXd::Zero(size, size)};
  double total = 0;
  for (const auto& [one, log_evidence] : fits) {
    const double weight = std::exp(log_evidence - top);
    total += weight;
    average.mean += weight * one.mean;
    average.covariance += weight * (one.covariance + one.mean * one.mean.transpose());
  }
  average.mean /= total;
  average.covariance = average.covariance / total - average.mean * average.mean.transpose();
  return average;
}

}  // namespace pmbip::detail
