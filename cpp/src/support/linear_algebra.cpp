#include "support/linear_algebra.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>

namespace pmbip::detail {

MatrixXd product(const MatrixXd& left, const MatrixXd& right) { return left * right; }

MatrixXd cholesky(const MatrixXd& positive_definite) { return positive_definite.llt().matrixL(); }

MatrixXd solve_positive(const MatrixXd& positive_definite, const MatrixXd& right) {
  const Eigen::LLT<MatrixXd> factor(positive_definite);
  MatrixXd solution(right.rows(), right.cols());
  for (Index column = 0; column < right.cols(); ++column) solution.col(column) = factor.solve(right.col(column));
  return solution;
}

MatrixXd invert_positive(const MatrixXd& positive_definite) {
  return solve_positive(positive_definite, MatrixXd::Identity(positive_definite.rows(), positive_definite.rows()));
}

double log_determinant(const MatrixXd& positive_definite) {
  return 2 * cholesky(positive_definite).diagonal().array().log().sum();
}

void update_inverse_curvature(MatrixXd& inverse, const VectorXd& step, const VectorXd& change) {
  const double curvature = change.dot(step);
  const VectorXd image = inverse * change;
  const VectorXd half = ((1 + change.dot(image) / curvature) / 2 * step - image) / curvature;
  for (Index i = 0; i < half.size(); ++i) inverse.col(i) += step[i] * half + half[i] * step;
}

void SecantCurvature::add(const VectorXd& step, const VectorXd& change) {
  if (step.dot(change) > 0) secants_.emplace_back(step, change);
}

VectorXd SecantCurvature::solve(VectorXd slope) const {
  std::vector<double> shares(secants_.size());
  for (std::size_t i = secants_.size(); i-- > 0;) {
    const auto& [step, change] = secants_[i];
    shares[i] = step.dot(slope) / step.dot(change);
    slope -= shares[i] * change;
  }
  factor_.triangularView<Eigen::Lower>().solveInPlace(slope);
  factor_.transpose().triangularView<Eigen::Upper>().solveInPlace(slope);
  for (std::size_t i = 0; const auto& [step, change] : secants_)
    slope += (shares[i++] - change.dot(slope) / step.dot(change)) * step;
  return slope;
}

VectorXd eigenvalues(const MatrixXd& symmetric) {
  return Eigen::SelfAdjointEigenSolver<MatrixXd>(symmetric, Eigen::EigenvaluesOnly).eigenvalues();
}

MatrixXd map_eigenvalues(const MatrixXd& symmetric, double (*map)(double)) {
  if (symmetric.size() == 0) return symmetric;
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(symmetric);
  const VectorXd mapped = solver.eigenvalues().unaryExpr(map);
  return product(solver.eigenvectors() * mapped.asDiagonal(), solver.eigenvectors().transpose());
}

}  // namespace pmbip::detail
