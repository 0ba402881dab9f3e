// Quadratic approximations from differences of gradients, and Newton's method. Coordinates are in prior standard
// deviations, so a log posterior has a curvature of about 1 or more.
#pragma once

#include <cmath>
#include <functional>

#include "simd/lanes.hpp"
#include "support/linear_algebra.hpp"

namespace pmbip::detail {

/// The columns that make one block, and so cost no more to evaluate than a single one.
inline constexpr Index kBlockColumns = kLanes;

/// Up to a constant, slope . (z - centre) - (z - centre)' curvature (z - centre) / 2.
struct Quadratic {
  VectorXd centre, slope;
  MatrixXd curvature;

  [[nodiscard]] VectorXd slope_at(const VectorXd& point) const;
};

/// Large enough for differences of single-precision gradients.
inline constexpr double kDifferenceStep = 0.01;

/// Finite differences as least squares: gradients at these offsets from a centre are regressed on the offsets.
class Stencil {
 public:
  /// One offset in each column. They must span the space about their mean.
  explicit Stencil(MatrixXd offsets);
  static Stencil forward(Index dimension);
  static Stencil central(Index dimension);

  [[nodiscard]] MatrixXd points(const VectorXd& centre) const;
  /// `gradients` has a column for each of points(centre).
  [[nodiscard]] Quadratic fit(const VectorXd& centre, const MatrixXd& gradients) const;

 private:
  MatrixXd offsets_;
  MatrixXd pseudo_inverse_;
};

/// The inverse of a curvature whose eigenvalues are first raised to at least 1 in size. Where the surface is not
/// concave, the step that it gives still goes uphill.
MatrixXd uphill_inverse(const MatrixXd& curvature);
/// The step, shortened to at most `longest` in any coordinate.
VectorXd limited(const VectorXd& step, double longest = 1);
VectorXd newton_step(const Quadratic& local, double longest = 1);
/// The block of points that a line search tries: the whole step, then from twice it down to a 64th, then none of it.
MatrixXd along(const VectorXd& start, const VectorXd& step);

struct NewtonProblem {
  std::function<Quadratic(const VectorXd& point)> expand;
  std::function<VectorXd(const MatrixXd& points)> values;
  double negligible_gain = 0;
  double longest_step = HUGE_VAL;
  Index points_at_once = 1;  ///< As many as `values` takes for the cost of one. It divides kBlockColumns.
};

struct NewtonResult {
  Quadratic local;  ///< The last that `expand` gave. Its centre is the highest point found.
  double value;
  bool converged;
};

NewtonResult maximise_by_newton(const NewtonProblem& problem, const VectorXd& start);

}  // namespace pmbip::detail
