// Dense products and factorisations. Eigen takes seconds to instantiate each of them, so they are compiled once, here.
#pragma once

#include <Eigen/Core>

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

/// In rising order.
VectorXd eigenvalues(const MatrixXd& symmetric);
/// The symmetric matrix with the same eigenvectors, and `map` applied to its eigenvalues.
MatrixXd map_eigenvalues(const MatrixXd& symmetric, double (*map)(double));

}  // namespace pmbip::detail
