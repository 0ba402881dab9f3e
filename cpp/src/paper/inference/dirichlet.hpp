// The Dirichlet factor of the variational family: reparameterised draws, and derivatives by log alpha.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "paper/kernel/draws.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

/// A block of draws from Dirichlet(alpha), as normalised Gamma variates.
class DirichletBlock {
 public:
  DirichletBlock(std::span<const double> log_alpha, Random& random);

  /// Writes the shares to the first rows of a block of parameters.
  void write(Lanes* theta) const;
  /// The mean over lanes of log(Dirichlet(prior) / Dirichlet(alpha)).
  [[nodiscard]] double log_ratio(std::span<const double> prior) const;
  /// The derivative by log alpha of the mean over lanes of f + log_ratio, along the draws' paths, given f's by
  /// the shares.
  void slopes(std::span<const double> prior, const Lanes* by_theta, std::span<double> out) const;
  /// Writes each draw's stick-breaking coordinates in the samplers' space of this prior.
  void to_points(std::span<const double> prior, Lanes* point) const;

 private:
  [[nodiscard]] double share(std::size_t k, std::size_t lane) const { return gamma_[k * kLanes + lane] / total_[lane]; }

  std::vector<double> alpha_;
  std::vector<double> gamma_;
  std::array<double, kLanes> total_{};
};

}  // namespace pmbip::detail
