#include "paper/population/regression.hpp"

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/newton.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;

/// Imaginary events in which the offset is exactly right. They make a forecast pay for leaving it,
/// whatever the scale of its features, and so decide the fit while real events are few.
constexpr double kCalibratedEvents = 1;
/// With this many events the log likelihood is all but quadratic, so one fit serves every combination of hypotheses.
constexpr std::size_t kManyEvents = 1000;
/// The sandwich estimate adds the variance of so many more events. That keeps a small sample, or one that happens to
/// hold no upset, from seeming certain.
constexpr double kUnseenEvents = 15;

/// The rows that have an offset.
struct Problem {
  MatrixXd features;
  VectorXd offset;
  ArrayXd target, weight;
  std::vector<std::size_t> event{};

  [[nodiscard]] double log_likelihood(const VectorXd& b) const {
    const ArrayXd log_odds = offset + product(features, b);
    return (weight * (target * log_odds - log_odds.max(0.0) - (1 + (-log_odds.abs()).exp()).log())).sum();
  }
  [[nodiscard]] ArrayXd probability(const VectorXd& b) const {
    return 1 / (1 + (-(offset + product(features, b)).array()).exp());
  }
  /// The log likelihood's slope and curvature.
  [[nodiscard]] Quadratic expand(const VectorXd& b) const {
    const ArrayXd p = probability(b);
    const VectorXd information = weight * p * (1 - p);
    const VectorXd residual = weight * (target - p);
    Quadratic local{b, VectorXd(b.size()), MatrixXd(b.size(), b.size())};
    for (Index i = 0; i < b.size(); ++i) {
      local.slope[i] = features.col(i).dot(residual);
      for (Index j = 0; j <= i; ++j)
        local.curvature(i, j) = local.curvature(j, i) = features.col(i).cwiseProduct(features.col(j)).dot(information);
    }
    return local;
  }
};

Problem pose(const Training& training, const VectorXd& offset, const std::vector<Term>& terms, std::size_t fold) {
  std::vector<Index> rows;
  for (Index row = 0; row < offset.size(); ++row) {
    if (!std::isnan(offset[row])) rows.push_back(row);
  }
  const Index count = std::ssize(rows);
  Problem problem{MatrixXd(count, 0), offset(rows), ArrayXd(count), ArrayXd(count)};
  for (const Term& term : terms) {
    problem.features.conservativeResize(count, problem.features.cols() + term.features.cols());
    problem.features.rightCols(term.features.cols()) = term.features(rows, all);
  }
  const double imaginary = kCalibratedEvents / static_cast<double>(training.events);
  std::vector<bool> has_row(training.markets.size());
  double weight_of_markets = 0;
  double weight_of_rows = 0;
  for (Index i = 0; i < count; ++i) {
    const std::size_t place = static_cast<std::size_t>(rows[i]) % training.markets.size();
    const Example& market = training.markets[place];
    const double real = market.fold() == fold ? 0 : 1;
    problem.weight[i] = market.weight * (real + imaginary);
    problem.target[i] = (real * market.outcome + imaginary * sigmoid(problem.offset[i])) / (real + imaginary);
    problem.event.push_back(market.event);
    weight_of_rows += market.weight;
    weight_of_markets += has_row[place] ? 0 : market.weight;
    has_row[place] = true;
  }
  if (weight_of_rows > 0) problem.weight *= weight_of_markets / weight_of_rows;
  return problem;
}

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

/// The log posterior's expansion in coordinates u = (b - prior mean) / prior sd, from the log likelihood's.
Quadratic in_prior_units(const Quadratic& likelihood, const NormalPrior& prior) {
  const VectorXd u = (likelihood.centre.array() - prior.mean) / prior.sd;
  const auto sd = prior.sd.matrix().asDiagonal();
  return {u, sd * likelihood.slope - u, sd * likelihood.curvature * sd + MatrixXd::Identity(u.size(), u.size())};
}

/// Laplace's approximation, from the expansion of the log posterior in those coordinates and its value there.
Coefficients approximate(const Quadratic& local, double value, const NormalPrior& prior) {
  const MatrixXd covariance = invert_positive(local.curvature);
  const VectorXd step = product(covariance, local.slope);
  const auto sd = prior.sd.matrix().asDiagonal();
  return {prior.mean + prior.sd * (local.centre + step).array(), sd * covariance * sd,
          prior.log_probability + value + 0.5 * step.dot(local.slope) - 0.5 * log_determinant(local.curvature)};
}

Coefficients fit(const Problem& problem, const NormalPrior& prior) {
  const auto coefficients = [&](const VectorXd& u) -> VectorXd { return prior.mean + prior.sd * u.array(); };
  const auto log_posterior = [&](const MatrixXd& u) -> VectorXd {
    return VectorXd::Constant(1, problem.log_likelihood(coefficients(u)) - 0.5 * u.squaredNorm());
  };
  const auto expand = [&](const VectorXd& u) { return in_prior_units(problem.expand(coefficients(u)), prior); };
  const NewtonResult top = maximise_by_newton({expand, log_posterior, 1e-9}, VectorXd::Zero(prior.sd.size()));
  return approximate(top.local, top.value, prior);
}

/// The same for a log likelihood that is quadratic, and has this value at its centre.
Coefficients fit(const Quadratic& likelihood, double value, const NormalPrior& prior) {
  const Quadratic local = in_prior_units(likelihood, prior);
  return approximate(local, value - 0.5 * local.centre.squaredNorm(), prior);
}

Coefficients average_fits(Training& training, std::span<const NormalPrior> priors,
                          const std::function<Coefficients(const NormalPrior&)>& fit_under) {
  const Index size = priors.front().sd.size();
  std::vector<Coefficients> fits;
  for (const NormalPrior& prior : priors) {
    training.team().check();
    fits.push_back(fit_under(prior));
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

/// The expansion with the curvature H J^-1 H, where H is the likelihood's and J the variance of its slope.
Quadratic sandwich(const Problem& problem, const VectorXd& b, std::size_t all_events) {
  const Quadratic local = problem.expand(b);
  const ArrayXd residual = problem.weight * (problem.target - problem.probability(b));
  MatrixXd scores = MatrixXd::Zero(b.size(), static_cast<Index>(all_events));
  for (Index i = 0; i < residual.size(); ++i)
    scores.col(static_cast<Index>(problem.event[i])) += residual[i] * problem.features.row(i).transpose();
  // Each feature is judged by the events that have it.
  const ArrayXd events = (scores.array() != 0).rowwise().count().cast<double>();
  const VectorXd imagined = (kUnseenEvents / events.max(1.0)).sqrt();
  const MatrixXd variance = product(scores, scores.transpose()) +
                            imagined.asDiagonal() * local.curvature * imagined.asDiagonal() +
                            1e-9 * MatrixXd::Identity(b.size(), b.size());
  const MatrixXd worth = solve_positive(variance, local.curvature).transpose();
  return {b, product(worth, local.slope), product(worth, local.curvature)};
}

}  // namespace

Coefficients regress(Training& training, const VectorXd& offset, const std::vector<Term>& terms, std::size_t fold) {
  const Problem problem = pose(training, offset, terms, fold);
  const std::vector<NormalPrior> priors = combinations(terms, problem.features.cols());
  if (training.events < kManyEvents)
    return average_fits(training, priors, [&](const NormalPrior& prior) { return fit(problem, prior); });
  const Quadratic local = problem.expand(fit(problem, priors.back()).mean);
  const double value = problem.log_likelihood(local.centre);
  return average_fits(training, priors, [&](const NormalPrior& prior) { return fit(local, value, prior); });
}

Coefficients regress_by_event(Training& training, const VectorXd& offset, const std::vector<Term>& terms) {
  const Problem problem = pose(training, offset, terms, kFolds);
  const std::vector<NormalPrior> priors = combinations(terms, problem.features.cols());
  const Quadratic local = sandwich(problem, fit(problem, priors.back()).mean, training.events);
  return average_fits(training, priors, [&](const NormalPrior& prior) { return fit(local, 0, prior); });
}

}  // namespace pmbip::detail
