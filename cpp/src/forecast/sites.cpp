#include "forecast/sites.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>

namespace pmbip::detail {

MatrixXd Estimate::embed(const MatrixXd& points) const {
  MatrixXd whole = latent.replicate(1, points.cols());
  whole(smooth, all) = points;
  return whole;
}

Site Estimate::total(const Training& training, std::size_t fold) const {
  Site sum{mean, -mean, MatrixXd::Identity(mean.size(), mean.size())};
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const Example& market = training.markets[i];
    if (market.fold() == fold || sites[i].slope.size() == 0) continue;
    sum.slope += market.weight * sites[i].slope;
    sum.curvature += market.weight * sites[i].curvature;
  }
  return sum;
}

VectorXd limited(const VectorXd& step) { return step * (1 / std::max(step.lpNorm<Eigen::Infinity>(), 1.0)); }

VectorXd newton_step(const Site& site) { return limited(uphill_inverse(site.curvature) * site.slope); }

MatrixXd along(const VectorXd& start, const VectorXd& step) {
  MatrixXd points = start.replicate(1, kLanes);
  for (Index i = 1; i < points.cols(); ++i) points.col(i) += std::exp2(1.5 - 0.5 * static_cast<double>(i)) * step;
  return points;
}

MatrixXd uphill_inverse(const MatrixXd& curvature) {
  return map_eigenvalues(curvature, [](double value) { return 1 / std::max(std::abs(value), 1.0); });
}

MatrixXd map_eigenvalues(const MatrixXd& symmetric, double (*map)(double)) {
  if (symmetric.size() == 0) return symmetric;
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(symmetric);
  return solver.eigenvectors() * solver.eigenvalues().unaryExpr(map).asDiagonal() * solver.eigenvectors().transpose();
}

}  // namespace pmbip::detail
