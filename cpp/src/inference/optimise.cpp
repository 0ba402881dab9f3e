#include "inference/optimise.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

namespace pmbip::detail {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;
using Values = std::array<double, kLanes>;

constexpr int kMostClimbs = 4;
/// In prior standard deviations. Longer steps land where the transforms are flat.
constexpr double kLongestStep = 1.5;

/// One lane's BFGS with a backtracking line search. It asks for one evaluation at a time, so lanes run in
/// step.
class Climber {
 public:
  Climber(const VectorXd& start, double tolerance)
      : trial(start), at(start), tolerance_(tolerance), inverse_(MatrixXd::Identity(start.size(), start.size())) {}

  /// Takes the value and gradient at `trial`, and sets the next trial.
  void observe(double trial_value, const VectorXd& trial_gradient) {
    const bool first = gradient_.size() == 0;
    const bool finite = std::isfinite(trial_value) && trial_gradient.allFinite();
    if (!first && !(finite && trial_value >= value + 1e-4 * expected_)) {
      // The top of the parabola through the two values and the slope, kept to a sensible share of the step.
      const double share = finite ? std::clamp(0.5 * expected_ / (expected_ + value - trial_value), 0.1, 0.5) : 0.1;
      step_ *= share;
      expected_ *= share;
      done = expected_ < 0.01 * tolerance_;
    } else {
      if (!first) learn(gradient_ - trial_gradient);
      const double gain = first ? HUGE_VAL : trial_value - value;
      at = trial;
      value = trial_value;
      gradient_ = trial_gradient;
      step_.noalias() = inverse_.lazyProduct(gradient_);
      done = !finite || at.size() == 0 || (step_.dot(gradient_) < tolerance_ && gain < 10 * tolerance_);
      if (!done) step_ *= std::min(1.0, kLongestStep / step_.lpNorm<Eigen::Infinity>());
      expected_ = step_.dot(gradient_);
    }
    trial = at;
    if (!done) trial += step_;
  }

  VectorXd trial;
  VectorXd at;
  double value = 0;
  bool done = false;

 private:
  void learn(const VectorXd& change) {
    const double curvature = change.dot(step_);
    if (curvature <= 1e-8 * change.norm() * step_.norm()) {
      inverse_ *= 2;  // not concave along this step, so dare a longer one
      return;
    }
    const VectorXd image = inverse_.lazyProduct(change);
    const VectorXd half = ((1 + change.dot(image) / curvature) / 2 * step_ - image) / curvature;
    inverse_ += half.lazyProduct(step_.transpose()) + step_.lazyProduct(half.transpose());
  }

  double tolerance_;
  MatrixXd inverse_;
  VectorXd gradient_;
  VectorXd step_;
  double expected_ = 0;
};

void read_lane(const Lanes* block, std::size_t lane, VectorXd& into) {
  for (Eigen::Index row = 0; row < into.size(); ++row) into[row] = block[row][lane];
}

void write_lane(const VectorXd& values, std::size_t lane, Lanes* block) {
  for (Eigen::Index row = 0; row < values.size(); ++row) block[row][lane] = static_cast<float>(values[row]);
}

void climb(const Objective& objective, std::span<const std::size_t> held, const Search& search, Lanes* point,
           double* values, Team& team) {
  VectorXd column(objective.target.dimension());
  std::vector<Climber> climbers;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    read_lane(point, lane, column);
    climbers.emplace_back(column, search.tolerance);
  }
  Draws gradient(objective.target.dimension(), kLanes);
  for (int iteration = 0; iteration < search.iterations && !std::ranges::all_of(climbers, &Climber::done);
       ++iteration) {
    objective.evaluate(point, values, gradient.block(0), team);
    for (const std::size_t row : held) gradient.block(0)[row] = {};
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      if (climbers[lane].done) continue;
      read_lane(gradient.block(0), lane, column);
      climbers[lane].observe(values[lane], column);
      write_lane(climbers[lane].trial, lane, point);
    }
  }
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    write_lane(climbers[lane].at, lane, point);
    values[lane] = climbers[lane].value;
  }
}

/// Tries quantiles of one coordinate, then finer ones about each lane's best. Returns the largest gain.
double search_threshold(const Objective& objective, std::size_t row, int grid, Lanes* point, double* values,
                        Team& team) {
  Lanes best = point[row];
  Values before;
  Values tried;
  std::copy_n(values, kLanes, before.begin());
  const auto attempt = [&] {
    objective.evaluate(point, tried.data(), nullptr, team);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      if (tried[lane] <= values[lane]) continue;
      values[lane] = tried[lane];
      best[lane] = point[row][lane];
    }
  };
  for (int i = 0; i < grid; ++i) {
    point[row].fill(static_cast<float>(Eigen::numext::ndtri((i + 0.5) / grid)));
    attempt();
  }
  for (int halving = 0; halving < 4; ++halving) {
    const Lanes centre = best;
    for (const float side : {-1.0F, 1.0F}) {
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const float spacing = 2.5F * (1 + centre[lane] * centre[lane]) / static_cast<float>(grid);
        point[row][lane] = centre[lane] + std::ldexp(side * spacing, -1 - halving);
      }
      attempt();
    }
  }
  point[row] = best;
  double gain = 0;
  for (std::size_t lane = 0; lane < kLanes; ++lane) gain = std::max(gain, values[lane] - before[lane]);
  return gain;
}

}  // namespace

void Objective::evaluate(const Lanes* point, double* value, Lanes* gradient, Team& team) const {
  Draws theta(target.parameters(), kLanes);
  target.transform(point, theta.block(0));
  if (gradient == nullptr) {
    target.log_likelihood(theta.block(0), target.all(), hypothesis, value);
  } else {
    Draws by_theta(target.parameters(), kLanes);
    target.gradient(theta.block(0), target.all(), hypothesis, value, by_theta.block(0));
    target.pull_back(point, by_theta.block(0), gradient);
  }
  evaluations += kLanes * target.observations();
  team.check();
  for (std::size_t row = 0; row < target.dimension(); ++row) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double pull = prior_weight * point[row][lane];
      value[lane] -= 0.5 * pull * point[row][lane];
      if (gradient != nullptr) gradient[row][lane] -= static_cast<float>(pull);
    }
  }
}

std::vector<double> maximise(const Objective& objective, Draws& points, const Search& search, Team& team) {
  const std::vector<std::size_t> thresholds = objective.target.step_coordinates();
  std::vector<double> values(points.size());
  for (std::size_t block = 0; block < points.blocks(); ++block) {
    double* const reached = &values[block * kLanes];
    for (int round = 1;; ++round) {
      climb(objective, thresholds, search, points.block(block), reached, team);
      if (round == kMostClimbs || search.threshold_grid == 0) break;
      double gain = 0;
      for (const std::size_t row : thresholds) {
        gain += search_threshold(objective, row, search.threshold_grid, points.block(block), reached, team);
      }
      if (gain <= search.tolerance) break;
    }
  }
  return values;
}

}  // namespace pmbip::detail
