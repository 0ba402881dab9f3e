// Each market's log-likelihood as a quadratic, its site, and Newton's method on their sum.
#pragma once

#include <vector>

#include "forecast/training.hpp"

namespace pmbip::detail {

/// For differences of single-precision gradients.
inline constexpr double kProbeStep = 0.02;

/// The log-likelihood is about slope . (z - centre) - (z - centre)' curvature (z - centre) / 2.
struct Site {
  VectorXd centre, slope;
  MatrixXd curvature;

  [[nodiscard]] VectorXd slope_at(const VectorXd& point) const { return slope - curvature * (point - centre); }
};

/// A population while it is being learnt. All but `latent` lies in the smooth coordinates: those with a gradient.
struct Estimate {
  std::vector<Index> smooth;
  VectorXd latent;  ///< Holds the mean's other coordinates, the thresholds.
  VectorXd mean, spread;
  std::vector<Site> sites;  ///< Each market's, as a function of the population's mean.

  /// Whole latent points from their smooth coordinates.
  [[nodiscard]] MatrixXd embed(const MatrixXd& points) const;
  /// The log posterior of the mean, from the markets outside `fold` (all of them for kFolds).
  [[nodiscard]] Site total(const Training& training, std::size_t fold = kFolds) const;
};

/// The step, shortened to at most one standard deviation of the prior in any coordinate.
VectorXd limited(const VectorXd& step);
VectorXd newton_step(const Site& site);
/// A block of points along a step: none of it, then from twice its length down to a sixtieth.
MatrixXd along(const VectorXd& start, const VectorXd& step);

/// Of a curvature that includes the prior's. Where the surface is not concave, the step still goes uphill.
MatrixXd uphill_inverse(const MatrixXd& curvature);
/// The symmetric matrix with the same eigenvectors, and `map` applied to its eigenvalues.
MatrixXd map_eigenvalues(const MatrixXd& symmetric, double (*map)(double));

}  // namespace pmbip::detail
