// Learns where a population of markets lies in the latent space, by likelihood.
#pragma once

#include <array>

#include "paper/population/training.hpp"

namespace pmbip::detail {

/// Each market's latent point is mean + spread * N(0, I), coordinate by coordinate.
struct PopulationFit {
  VectorXd mean;
  VectorXd spread;
  MatrixXd covariance;                        ///< Of `mean`.
  std::array<VectorXd, kFolds> mean_without;  ///< The mean as learnt without each fold.
  bool converged = true;

  [[nodiscard]] Population around(const VectorXd& centre) const;
};

/// The mean has the model's prior, N(0, I). There is no spread in the `common` coordinates.
PopulationFit fit_population(Training& training, const std::vector<Index>& common);

/// The latent coordinates of the parameters in these rows of theta.
std::vector<Index> coordinates_of(const Layout& model, const std::function<bool(std::size_t row)>& chosen);

}  // namespace pmbip::detail
