#include "support/newton.hpp"

#include <algorithm>
#include <utility>

namespace pmbip::detail {
namespace {

constexpr int kMostNewtonSteps = 60;

/// Moves `point` along `step` and raises `value`, unless no length of it gains enough. Returns whether it did.
bool line_search(const NewtonProblem& problem, const VectorXd& slope, VectorXd step, VectorXd& point, double& value) {
  for (; step.dot(slope) > problem.negligible_gain; step /= 128) {
    const MatrixXd line = along(point, step);
    for (Index first = 0; first < line.cols(); first += problem.points_at_once) {
      Index best = 0;
      const double top = problem.values(line.middleCols(first, problem.points_at_once)).maxCoeff(&best);
      if (!(top - value >= problem.negligible_gain)) continue;
      point = line.col(first + best);
      value = top;
      return true;
    }
  }
  return false;
}

}  // namespace

VectorXd Quadratic::slope_at(const VectorXd& point) const { return slope - product(curvature, point - centre); }

Stencil::Stencil(MatrixXd offsets) : offsets_(std::move(offsets)) {
  MatrixXd design = MatrixXd::Ones(offsets_.rows() + 1, offsets_.cols());
  design.bottomRows(offsets_.rows()) = offsets_;
  pseudo_inverse_ = product(design.transpose(), invert_positive(product(design, design.transpose())));
}

Stencil Stencil::forward(Index dimension) {
  return Stencil(kDifferenceStep * MatrixXd::Identity(dimension, dimension + 1));
}

Stencil Stencil::central(Index dimension) {
  MatrixXd offsets = kDifferenceStep * MatrixXd::Identity(dimension, 2 * dimension);
  offsets.rightCols(dimension) = -offsets.leftCols(dimension);
  return Stencil(std::move(offsets));
}

MatrixXd Stencil::points(const VectorXd& centre) const { return offsets_.colwise() + centre; }

Quadratic Stencil::fit(const VectorXd& centre, const MatrixXd& gradients) const {
  const MatrixXd coefficients = product(gradients, pseudo_inverse_);
  const MatrixXd hessian = coefficients.rightCols(centre.size());
  return {centre, coefficients.col(0), -0.5 * (hessian + hessian.transpose())};
}

MatrixXd uphill_inverse(const MatrixXd& curvature) {
  return map_eigenvalues(curvature, [](double value) { return 1 / std::max(std::abs(value), 1.0); });
}

VectorXd limited(const VectorXd& step, double longest) {
  return step / std::max(step.lpNorm<Eigen::Infinity>() / longest, 1.0);
}

VectorXd newton_step(const Quadratic& local, double longest) {
  return limited(product(uphill_inverse(local.curvature), local.slope), longest);
}

MatrixXd along(const VectorXd& start, const VectorXd& step) {
  MatrixXd points = start.replicate(1, kBlockColumns);
  for (Index i = 0; i + 1 < points.cols(); ++i) points.col(i) += std::exp2(1 - 0.5 * static_cast<double>(i)) * step;
  points.col(0).swap(points.col(2));
  return points;
}

NewtonResult maximise_by_newton(const NewtonProblem& problem, const VectorXd& start) {
  VectorXd point = start;
  NewtonResult result{problem.expand(point), problem.values(point)[0], false};
  for (int iteration = 0; iteration < kMostNewtonSteps && !result.converged; ++iteration) {
    const VectorXd step = newton_step(result.local, problem.longest_step);
    result.converged = !line_search(problem, result.local.slope, step, point, result.value);
    if (!result.converged) result.local = problem.expand(point);
  }
  return result;
}

}  // namespace pmbip::detail
