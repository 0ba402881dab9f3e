#include "paper/population/latent_points.hpp"

#include <cmath>

#include "paper/market/target.hpp"
#include "paper/model/layout.hpp"

namespace pmbip::detail {

LatentPoints::LatentPoints(const Model& model, const MatrixXd& points)
    : model_(model.layout()),
      count_(points.cols()),
      points_(to_draws(points)),
      theta_(to_parameters(model_, points_)) {}

VectorXd LatentPoints::log_likelihood(Periods periods, int outcome) const {
  VectorXd values(points_.size());
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().log_likelihood(model_, theta_.block(block), periods, outcome, block_of(values, block));
  }
  return values.head(count_);
}

VectorXd LatentPoints::log_bayes_factor(Periods periods) const {
  VectorXd yes(points_.size());
  VectorXd no(points_.size());
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().log_likelihoods(model_, theta_.block(block), periods, block_of(yes, block), block_of(no, block));
  }
  return (yes - no).head(count_);
}

MatrixXd LatentPoints::gradients(Periods periods, int outcome) const {
  Draws by_point(points_.rows(), points_.size());
  std::vector<Lanes> by_theta(model_.rows());
  LaneValues values{};
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().gradient(model_, theta_.block(block), periods, nullptr, outcome, values.data(), by_theta.data());
    kernels().pull_back(model_, points_.block(block), by_theta.data(), by_point.block(block));
  }
  // A move far outside the model's scales overflows single precision.
  return to_columns(by_point, count_).unaryExpr([](double slope) { return std::isfinite(slope) ? slope : 0.0; });
}

MatrixXd LatentPoints::responsibilities(Periods periods, int outcome) const {
  Draws made(periods.size() * model_.types.size(), points_.size());
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().responsibilities(model_, theta_.block(block), periods, outcome, made.block(block));
  }
  return to_columns(made, count_).transpose();
}

}  // namespace pmbip::detail
