#include "forecast/probes.hpp"

#include <algorithm>
#include <cmath>

#include "market/target.hpp"
#include "model/layout.hpp"

namespace pmbip::detail {

Probes::Probes(const Model& model, const MatrixXd& points)
    : model_(model.layout()), count_(points.cols()), points_(model.dimension(), static_cast<std::size_t>(count_)) {
  for (std::size_t i = 0; i < points_.size(); ++i) {
    for (std::size_t row = 0; row < points_.rows(); ++row) {
      points_.at(row, i) =
          static_cast<float>(points(static_cast<Index>(row), std::min(static_cast<Index>(i), count_ - 1)));
    }
  }
  theta_ = to_parameters(model_, points_);
}

VectorXd Probes::log_likelihood(Periods periods, int outcome) const {
  VectorXd values(points_.size());
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().log_likelihood(model_, theta_.block(block), periods, outcome, values.data() + block * kLanes);
  }
  return values.head(count_);
}

VectorXd Probes::log_bayes_factor(Periods periods) const {
  VectorXd yes(points_.size());
  VectorXd no(points_.size());
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().log_likelihoods(model_, theta_.block(block), periods, yes.data() + block * kLanes,
                              no.data() + block * kLanes);
  }
  return (yes - no).head(count_);
}

MatrixXd Probes::gradients(Periods periods, int outcome) const {
  Draws by_point(points_.rows(), points_.size());
  std::vector<Lanes> by_theta(model_.rows());
  std::array<double, kLanes> values{};
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().gradient(model_, theta_.block(block), periods, nullptr, outcome, values.data(), by_theta.data());
    kernels().pull_back(model_, points_.block(block), by_theta.data(), by_point.block(block));
  }
  return MatrixXd::NullaryExpr(static_cast<Index>(points_.rows()), count_, [&](Index row, Index i) {
    const double slope = by_point.at(static_cast<std::size_t>(row), static_cast<std::size_t>(i));
    return std::isfinite(slope) ? slope : 0.0;  // A move far outside the model's scales overflows single precision.
  });
}

MatrixXd Probes::responsibilities(Periods periods, int outcome) const {
  std::vector<Lanes> made(periods.size() * model_.types.size());
  MatrixXd shares(points_.size(), made.size());
  for (std::size_t block = 0; block < points_.blocks(); ++block) {
    kernels().responsibilities(model_, theta_.block(block), periods, outcome, made.data());
    for (Index column = 0; const Lanes& lanes : made)
      std::ranges::copy(lanes, &shares(static_cast<Index>(block * kLanes), column++));
  }
  return shares.topRows(count_);
}

}  // namespace pmbip::detail
