#include "paper/inference/optimise.hpp"

#include <algorithm>
#include <cmath>

#include "paper/inference/steps.hpp"
#include "support/newton.hpp"

namespace pmbip::detail {
namespace {

constexpr int kMostIterations = 200;
constexpr int kMostAlternations = 3;
/// An ascent stops when it expects to gain less than this many nats.
constexpr double kTolerance = 3e-3;
/// In prior standard deviations. Longer steps land where the transforms are flat.
constexpr double kLongestStep = 1.5;

/// BFGS with a backtracking line search. It asks for one evaluation at a time, so that many can share a block.
class Bfgs {
 public:
  explicit Bfgs(const VectorXd& start)
      : trial(start), at(start), inverse_(MatrixXd::Identity(start.size(), start.size())) {}

  /// Takes the value and gradient at `trial`, and sets the next trial.
  void observe(double trial_value, const VectorXd& trial_gradient) {
    const bool first = gradient_.size() == 0;
    const bool finite = std::isfinite(trial_value) && trial_gradient.allFinite();
    if (!first && !(finite && trial_value >= value + 1e-4 * expected_)) {
      // The top of the parabola through the two values and the slope, kept to a sensible share of the step.
      const double share = finite ? std::clamp(0.5 * expected_ / (expected_ + value - trial_value), 0.1, 0.5) : 0.1;
      step_ *= share;
      expected_ *= share;
      done = expected_ < 0.01 * kTolerance;
    } else {
      if (!first) update_inverse(gradient_ - trial_gradient);
      const double gain = first ? HUGE_VAL : trial_value - value;
      at = trial;
      value = trial_value;
      gradient_ = trial_gradient;
      step_.noalias() = inverse_.lazyProduct(gradient_);
      done = !finite || (step_.dot(gradient_) < kTolerance && gain < 10 * kTolerance);
      step_ = limited(step_, kLongestStep);
      expected_ = step_.dot(gradient_);
    }
    trial = at + step_;
  }

  VectorXd trial;
  VectorXd at;
  double value = 0;
  bool done = false;

 private:
  void update_inverse(const VectorXd& change) {
    if (change.dot(step_) > 1e-8 * change.norm() * step_.norm()) {
      update_inverse_curvature(inverse_, step_, change);
    } else {
      inverse_ *= 2;  // The surface is not concave along this step, so the next one is longer.
    }
  }

  MatrixXd inverse_;
  VectorXd gradient_;
  VectorXd step_;
  double expected_ = 0;
};

/// Moves one step coordinate of each point to its conditional mode. Returns the largest gain.
double search_step(LogPosterior& posterior, Index row, MatrixXd& points, VectorXd& values) {
  double gain = 0;
  for (Index i = 0; i < points.cols(); ++i) {
    const auto log_likelihood = [&](const VectorXd& z) -> VectorXd {
      MatrixXd moved = points.col(i).replicate(1, z.size());
      moved.row(row) = z;
      return posterior(moved) + 0.5 * z.cwiseAbs2();
    };
    const StepPosterior step = integrate_step(log_likelihood, /*refinements=*/1);
    if (!(step.log_height > values[i])) continue;
    gain = std::max(gain, step.log_height - values[i]);
    points(row, i) = step.mode;
    values[i] = step.log_height;
  }
  return gain;
}

}  // namespace

VectorXd LogPosterior::operator()(const MatrixXd& points, MatrixXd* gradients) {
  const Draws draws = to_draws(points);
  const Draws theta = to_parameters(*target_, draws);
  std::vector<double> values(draws.size());
  if (gradients == nullptr) {
    values = log_likelihood_of_each(*target_, theta, target_->all(), hypothesis_, team_);
  } else {
    Draws by_theta = theta;
    Draws by_point = draws;
    for (std::size_t block = 0; block < draws.blocks(); ++block) {
      target_->gradient(theta.block(block), target_->all(), hypothesis_, block_of(values, block),
                        by_theta.block(block));
      target_->pull_back(draws.block(block), by_theta.block(block), by_point.block(block));
      team_.check();
    }
    *gradients = to_columns(by_point, points.cols()) - points;
    for (const std::size_t row : steps) gradients->row(static_cast<Index>(row)).setZero();
  }
  evaluations += draws.size() * target_->observations();
  return VectorXd::Map(values.data(), points.cols()) - 0.5 * points.colwise().squaredNorm().transpose();
}

VectorXd maximise_smooth(LogPosterior& posterior, MatrixXd& points) {
  std::vector<Bfgs> ascents;
  for (Index i = 0; i < points.cols(); ++i) ascents.emplace_back(points.col(i));
  std::vector<Bfgs*> running;
  for (Bfgs& ascent : ascents) running.push_back(&ascent);
  for (int iteration = 0; iteration < kMostIterations && !running.empty(); ++iteration) {
    MatrixXd trials(points.rows(), running.size());
    for (Index i = 0; i < trials.cols(); ++i) trials.col(i) = running[i]->trial;
    MatrixXd gradients;
    const VectorXd values = posterior(trials, &gradients);
    for (Index i = 0; i < trials.cols(); ++i) running[i]->observe(values[i], gradients.col(i));
    std::erase_if(running, [](const Bfgs* ascent) { return ascent->done; });
  }
  VectorXd values(points.cols());
  for (Index i = 0; i < points.cols(); ++i) {
    points.col(i) = ascents[i].at;
    values[i] = std::isnan(ascents[i].value) ? -HUGE_VAL : ascents[i].value;
  }
  return values;
}

VectorXd maximise_with_steps(LogPosterior& posterior, MatrixXd& points, VectorXd values) {
  for (int round = 0; round < kMostAlternations; ++round) {
    double gain = 0;
    for (const std::size_t row : posterior.steps)
      gain += search_step(posterior, static_cast<Index>(row), points, values);
    if (gain <= kTolerance) break;
    values = maximise_smooth(posterior, points);
  }
  return values;
}

}  // namespace pmbip::detail
