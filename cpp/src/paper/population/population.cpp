#include "paper/population/population.hpp"

#include <algorithm>
#include <cmath>

#include "paper/inference/steps.hpp"
#include "paper/model/layout.hpp"
#include "paper/population/spread.hpp"

namespace pmbip::detail {
namespace {

constexpr int kThresholdRounds = 3;
constexpr std::size_t kSamplePeriods = 12'000;
constexpr std::size_t kSampleMarkets = 50;

/// Finds the one point that best serves every `stride`-th market. Returns whether that converged.
bool maximise_mean(Training& training, Estimate& estimate, std::size_t stride = 1) {
  if (estimate.mean.size() == 0) return true;
  const Stencil stencil = Stencil::forward(estimate.mean.size());
  const auto expand = [&](const VectorXd& mean) {
    estimate.mean = mean;
    const LatentPoints points(training.model, estimate.embed(stencil.points(mean)));
    const auto fit_site = [&](const Example& market, std::size_t i) {
      estimate.sites[i] = stencil.fit(mean, points.gradients(market.periods, market.outcome)(estimate.smooth, all));
    };
    training.for_each(fit_site, stride);
    return estimate.total(training);
  };
  const auto values = [&](const MatrixXd& means) -> VectorXd {
    return training.log_likelihood(estimate.embed(means), stride) - 0.5 * means.colwise().squaredNorm().transpose();
  };
  const double negligible = 0.01 + 1e-6 * static_cast<double>(training.periods) / static_cast<double>(stride);
  return maximise_by_newton({expand, values, negligible, /*longest_step=*/1, kBlockColumns}, estimate.mean).converged;
}

/// Moves each threshold to its conditional mode, and sets its variance. Returns whether that gained anything.
bool search_thresholds(Training& training, const std::vector<Index>& thresholds, Estimate& estimate,
                       MatrixXd& covariance) {
  bool gained = false;
  for (const Index row : thresholds) {
    const auto log_likelihood = [&](const VectorXd& z) {
      MatrixXd points = estimate.embed(estimate.mean).replicate(1, z.size());
      points.row(row) = z;
      return training.log_likelihood(points);
    };
    double& threshold = estimate.latent[row];
    const double before = log_likelihood(VectorXd::Constant(1, threshold))[0] - threshold * threshold / 2;
    const StepPosterior step = integrate_step(log_likelihood, /*refinements=*/3);
    if (step.log_height > before) threshold = step.mode;
    covariance(row, row) = step.variance + std::pow(step.mean - threshold, 2);
    gained = gained || step.log_height - before > 0.5;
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
    observed += market.weight * score.lazyProduct(score.transpose());
  }
  MatrixXd root = cholesky(uphill_inverse(estimate.total(training).curvature));
  if (!estimate.spread.isZero()) {
    // Making each site concave overstates the information. The scores' own variance does not.
    const MatrixXd whitened = product(root.transpose(), product(observed, root));
    const auto widen = [](double value) { return 1 / std::sqrt(std::clamp(value, 1e-12, 1.0)); };
    root = product(root, map_eigenvalues(whitened, widen));
  }
  const MatrixXd scores = product(root.transpose(), by_event);
  const MatrixXd inflation =
      map_eigenvalues(product(scores, scores.transpose()), [](double value) { return std::max(value, 1.0); });
  return product(root, product(inflation, root.transpose()));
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

PopulationFit fit_population(Training& training, const std::vector<Index>& common) {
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
  Estimate estimate{smooth, VectorXd::Zero(latent), zero, zero, std::vector<Quadratic>(training.markets.size())};
  PopulationFit fit{{}, VectorXd::Zero(latent), MatrixXd::Zero(latent, latent), {}};

  // A sample of the markets takes most of the steps for a large fit.
  if (training.periods > 4 * kSamplePeriods) {
    maximise_mean(training, estimate,
                  std::min(training.periods / kSamplePeriods, training.markets.size() / kSampleMarkets + 1));
  }
  fit.converged = maximise_mean(training, estimate);
  for (int round = 0; round < kThresholdRounds && search_thresholds(training, thresholds, estimate, fit.covariance);
       ++round) {
    fit.converged = maximise_mean(training, estimate);
  }
  if (!may_vary.empty()) learn_spread(training, may_vary, estimate);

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
