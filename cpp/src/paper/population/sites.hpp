// Each market's log-likelihood as a quadratic (its site), and the sum of the sites.
#pragma once

#include <vector>

#include "paper/population/training.hpp"
#include "support/newton.hpp"

namespace pmbip::detail {

/// A population while it is being learnt. All but `latent` lies in the smooth coordinates: those with a gradient.
struct Estimate {
  std::vector<Index> smooth;
  VectorXd latent;  ///< Holds the mean's other coordinates, the thresholds.
  VectorXd mean, spread;
  std::vector<Quadratic> sites;  ///< Each market's, as a function of the population's mean.

  /// Whole latent points from their smooth coordinates.
  [[nodiscard]] MatrixXd embed(const MatrixXd& points) const;
  /// The log posterior of the mean, from the markets outside `fold` (all of them for kFolds).
  [[nodiscard]] Quadratic total(const Training& training, std::size_t fold = kFolds) const;
};

}  // namespace pmbip::detail
