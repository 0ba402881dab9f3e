// The kernels at a few latent points, in and out as matrices.
#pragma once

#include "paper/inference/columns.hpp"
#include "paper/kernel/periods.hpp"
#include "pmbip/model.hpp"

namespace pmbip::detail {

using Eigen::indexing::all;

/// Latent points, one a column, ready for the kernels.
class LatentPoints {
 public:
  LatentPoints(const Model& model, const MatrixXd& points);

  [[nodiscard]] VectorXd log_likelihood(Periods periods, int outcome) const;
  [[nodiscard]] VectorXd log_bayes_factor(Periods periods) const;
  /// Of the log-likelihood, a column for each point.
  [[nodiscard]] MatrixXd gradients(Periods periods, int outcome) const;
  /// The probability that each type made each move: a row for each point, and column t * K + k.
  [[nodiscard]] MatrixXd responsibilities(Periods periods, int outcome) const;

 private:
  const Layout& model_;
  Index count_;
  Draws points_;
  Draws theta_;
};

}  // namespace pmbip::detail
