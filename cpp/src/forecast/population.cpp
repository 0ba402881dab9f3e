#include "forecast/population.hpp"

#include <Eigen/Cholesky>
#include <algorithm>
#include <cmath>

#include "forecast/spread.hpp"
#include "model/layout.hpp"

namespace pmbip::detail {
namespace {

constexpr int kMostNewtonSteps = 60;
constexpr int kThresholdRounds = 3;
constexpr std::size_t kSamplePeriods = 50'000;
constexpr std::size_t kSampleMarkets = 200;

/// Newton's method for one point that serves every `stride`-th market. The lanes beside that point give its
/// curvature. Returns whether it converged.
bool climb(Training& training, Estimate& estimate, std::size_t stride = 1) {
  const Index size = estimate.mean.size();
  const double negligible = 0.01 + 1e-6 * static_cast<double>(training.periods) / static_cast<double>(stride);
  for (int iteration = 0; size > 0; ++iteration) {
    MatrixXd points = estimate.mean.replicate(1, size + 1);
    points.rightCols(size).diagonal().array() += kProbeStep;
    const Probes probes(training.model, estimate.embed(points));
    training.for_each(
        [&](const Example& market, std::size_t i) {
          const MatrixXd slopes = probes.gradients(market.periods, market.outcome)(estimate.smooth, all);
          const MatrixXd change = (slopes.rightCols(size).colwise() - slopes.col(0)) / kProbeStep;
          estimate.sites[i] = {estimate.mean, slopes.col(0), -0.5 * (change + change.transpose())};
        },
        stride);
    if (iteration == kMostNewtonSteps) return false;
    points = along(estimate.mean, newton_step(estimate.total(training)));
    const VectorXd values =
        training.log_likelihood(estimate.embed(points), stride) - 0.5 * points.colwise().squaredNorm().transpose();
    Index best = 0;
    if (values.maxCoeff(&best) - values[0] < negligible) break;
    estimate.mean = points.col(best);
  }
  return true;
}

/// A threshold has no gradient, so each is tried on a grid, which also gives its variance. Returns whether that
/// gained anything.
bool scan_thresholds(Training& training, const std::vector<Index>& thresholds, Estimate& estimate,
                     MatrixXd& covariance) {
  bool gained = false;
  for (const Index threshold : thresholds) {
    MatrixXd points = estimate.embed(estimate.mean).replicate(1, 8 * kLanes);
    points.row(threshold).tail(points.cols() - 1).setLinSpaced(-3, 3);
    const Eigen::ArrayXd grid = points.row(threshold);
    const Eigen::ArrayXd values = training.log_likelihood(points).array() - 0.5 * grid.square();
    Index best = 0;
    const double top = values.maxCoeff(&best);
    const Eigen::ArrayXd mass = (values - top).exp();
    covariance(threshold, threshold) = (mass * (grid - grid[best]).square()).sum() / mass.sum();
    estimate.latent[threshold] = grid[best];
    gained = gained || top - values[0] > 0.5;
  }
  return gained;
}

/// Real markets never follow the model exactly, so each direction gets the larger of two variances: the inverse
/// information, and the sandwich estimate clustered by event.
MatrixXd mean_covariance(const Training& training, const Estimate& estimate) {
  const Index size = estimate.mean.size();
  MatrixXd by_event = MatrixXd::Zero(size, static_cast<Index>(training.events));
  MatrixXd observed = MatrixXd::Identity(size, size);
  for (std::size_t i = 0; i < estimate.sites.size(); ++i) {
    const Example& market = training.markets[i];
    const VectorXd& score = estimate.sites[i].slope;
    by_event.col(static_cast<Index>(market.event)) += market.weight * score;
    observed += market.weight * score * score.transpose();
  }
  MatrixXd root = uphill_inverse(estimate.total(training).curvature).llt().matrixL();
  if (!estimate.spread.isZero()) {
    // Making each site concave overstates the information. The scores' own variance does not.
    root *= map_eigenvalues(root.transpose() * observed * root,
                            [](double value) { return 1 / std::sqrt(std::clamp(value, 1e-12, 1.0)); });
  }
  const MatrixXd scores = root.transpose() * by_event;
  return root * map_eigenvalues(scores * scores.transpose(), [](double value) { return std::max(value, 1.0); }) *
         root.transpose();
}

}  // namespace

Population PopulationFit::around(const VectorXd& centre) const {
  Population population{{centre.begin(), centre.end()}, {}};
  for (Index row = 0; row < spread.size(); ++row) {
    for (Index column = 0; column < spread.size(); ++column) {
      if (spread[column] > 0) population.factor.push_back(row == column ? spread[row] : 0);
    }
  }
  return population;
}

PopulationFit fit_population(Training& training, const std::vector<Index>& common, bool partial) {
  const Layout& model = training.model.layout();
  const auto latent = static_cast<Index>(model.latent());
  const std::vector<Index> thresholds =
      coordinates_of(model, [&](std::size_t row) { return model.domains[row].role == Role::threshold; });
  std::vector<Index> smooth;
  std::vector<Index> may_vary;
  for (Index i = 0; i < latent; ++i) {
    if (std::ranges::count(thresholds, i) > 0) continue;
    if (std::ranges::count(common, i) == 0) may_vary.push_back(std::ssize(smooth));
    smooth.push_back(i);
  }
  const VectorXd zero = VectorXd::Zero(std::ssize(smooth));
  Estimate estimate{smooth, VectorXd::Zero(latent), zero, zero, std::vector<Site>(training.markets.size())};
  PopulationFit fit{{}, VectorXd::Zero(latent), MatrixXd::Zero(latent, latent), {}};

  // A sample of the markets takes most of the steps for a large fit.
  if (training.periods > 4 * kSamplePeriods) {
    climb(training, estimate,
          std::min(training.periods / kSamplePeriods, training.markets.size() / kSampleMarkets + 1));
  }
  fit.converged = climb(training, estimate);
  for (int round = 0; round < kThresholdRounds && scan_thresholds(training, thresholds, estimate, fit.covariance);
       ++round) {
    fit.converged = climb(training, estimate);
  }
  if (partial && !smooth.empty()) learn_spread(training, may_vary, estimate);

  fit.mean = estimate.embed(estimate.mean);
  fit.mean_without.fill(fit.mean);
  if (smooth.empty()) return fit;
  fit.spread(smooth) = estimate.spread;
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    fit.mean_without[fold](smooth) += newton_step(estimate.total(training, fold));
  }
  fit.covariance(smooth, smooth) = mean_covariance(training, estimate);
  return fit;
}

std::vector<Index> coordinates_of(const Layout& model, const std::function<bool(std::size_t)>& chosen) {
  std::vector<Index> coordinates;
  for (std::size_t i = 0; i < model.scalars.size(); ++i) {
    if (chosen(model.scalars[i].row)) coordinates.push_back(static_cast<Index>(model.sticks.size() + i));
  }
  return coordinates;
}

}  // namespace pmbip::detail
