#include "paper/population/regression.hpp"

#include <algorithm>
#include <cmath>

#include "support/newton.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;

/// Imaginary events in which the offset is exactly right. They make a forecast pay for leaving it,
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

/// The mode and Laplace's approximation, in coordinates u = (b - prior mean) / prior sd.
Coefficients fit(const Problem& problem, const NormalPrior& prior) {
  const MatrixXd features = problem.features * prior.sd.matrix().asDiagonal();
  const VectorXd offset = problem.offset + product(problem.features, prior.mean.matrix());
  const auto log_posterior = [&](const MatrixXd& u) -> VectorXd {
    const ArrayXd log_odds = offset + product(features, u);
    const ArrayXd log_normaliser = log_odds.max(0.0) + (1 + (-log_odds.abs()).exp()).log();
    const double log_likelihood = (problem.weight * (problem.target * log_odds - log_normaliser)).sum();
    return VectorXd::Constant(1, log_likelihood - 0.5 * u.squaredNorm());
  };
  const auto expand = [&](const VectorXd& u) -> Quadratic {
    const ArrayXd probability = 1 / (1 + (-(offset + product(features, u)).array()).exp());
    const VectorXd information = problem.weight * probability * (1 - probability);
    const VectorXd residual = problem.weight * (problem.target - probability);
    const MatrixXd transposed = features.transpose();
    return {u, product(transposed, residual) - u,
            product(transposed, information.asDiagonal() * features) + MatrixXd::Identity(u.size(), u.size())};
  };
  const NewtonResult top = maximise_by_newton({expand, log_posterior, 1e-9}, VectorXd::Zero(prior.sd.size()));
  const auto sd = prior.sd.matrix().asDiagonal();
  return {prior.mean + prior.sd * top.local.centre.array(), sd * invert_positive(top.local.curvature) * sd,
          prior.log_probability + top.value - 0.5 * log_determinant(top.local.curvature)};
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
  std::vector<bool> has_row(training.markets.size());
  double weight_of_markets = 0;
  double weight_of_rows = 0;
  for (Index i = 0; i < count; ++i) {
    const std::size_t place = static_cast<std::size_t>(i) % training.markets.size();
    const Example& market = training.markets[place];
    if (std::isnan(offset[i])) {
      problem.features.row(i).setZero();
      problem.offset[i] = problem.weight[i] = problem.target[i] = 0;
      continue;
    }
    const double real = market.fold() == fold ? 0 : 1;
    problem.weight[i] = market.weight * (real + imaginary);
    problem.target[i] = (real * market.outcome + imaginary * sigmoid(offset[i])) / (real + imaginary);
    weight_of_rows += market.weight;
    weight_of_markets += has_row[place] ? 0 : market.weight;
    has_row[place] = true;
  }
  if (weight_of_rows > 0) problem.weight *= weight_of_markets / weight_of_rows;

  const Index size = problem.features.cols();
  std::vector<Coefficients> fits;
  for (const NormalPrior& prior : combinations(terms, size)) {
    training.team().check();
    fits.push_back(fit(problem, prior));
  }
  const double top = std::ranges::max(fits, {}, &Coefficients::log_evidence).log_evidence;
  Coefficients average{VectorXd::Zero(size), MatrixXd::Zero(size, size)};
  double total = 0;
  for (const Coefficients& one : fits) {
    const double weight = std::exp(one.log_evidence - top);
    total += weight;
    average.mean += weight * one.mean;
    average.covariance += weight * (one.covariance + product(one.mean, one.mean.transpose()));
  }
  average.log_evidence = top + std::log(total);
  average.mean /= total;
  average.covariance = average.covariance / total - product(average.mean, average.mean.transpose());
  return average;
}

}  // namespace pmbip::detail
