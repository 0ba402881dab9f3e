// Dense products and factorisations. Eigen takes seconds to instantiate each of them, so they are compiled once, here.
#pragma once

#include <Eigen/Core>
#include <utility>
#include <vector>

namespace pmbip::detail {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

MatrixXd product(const MatrixXd& left, const MatrixXd& right);

/// The lower triangle L with L L' = positive_definite.
MatrixXd cholesky(const MatrixXd& positive_definite);
/// The x with positive_definite * x = right.
MatrixXd solve_positive(const MatrixXd& positive_definite, const MatrixXd& right);
MatrixXd invert_positive(const MatrixXd& positive_definite);
double log_determinant(const MatrixXd& positive_definite);

/// The BFGS update of an inverse curvature, after a step over which the slope fell by `change`. Their product must be
/// positive.
void update_inverse_curvature(MatrixXd& inverse, const VectorXd& step, const VectorXd& change);

/// The same updates, kept as a list beside a first curvature's factor (Nocedal 1980). For a few steps in many
/// dimensions that costs far less than the inverse.
class SecantCurvature {
 public:
  explicit SecantCurvature(const MatrixXd& positive_definite) { restart(positive_definite); }

  /// Replaces the first curvature, and keeps the updates.
  void restart(const MatrixXd& positive_definite) { factor_ = cholesky(positive_definite); }
  /// A step over which the slope did not fall is ignored.
  void add(const VectorXd& step, const VectorXd& change);
  /// The inverse curvature times this slope.
  [[nodiscard]] VectorXd solve(VectorXd slope) const;

 private:
  MatrixXd factor_;
  std::vector<std::pair<VectorXd, VectorXd>> secants_;
};

/// In rising order.
VectorXd eigenvalues(const MatrixXd& symmetric);
/// The symmetric matrix with the same eigenvectors, and `map` applied to its eigenvalues.
MatrixXd map_eigenvalues(const MatrixXd& symmetric, double (*map)(double));

}  // namespace pmbip::detail
