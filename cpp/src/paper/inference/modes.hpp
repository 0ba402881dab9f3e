// The modes of one hypothesis's posterior, each with its Gaussian approximation.
#pragma once

#include <cstdint>
#include <vector>

#include "paper/inference/columns.hpp"
#include "paper/inference/method.hpp"
#include "paper/inference/proposal.hpp"

namespace pmbip::detail {

struct Mode {
  VectorXd point;
  /// Minus the log posterior's Hessian, made positive definite. A step coordinate has no curvature, so it has its
  /// mean in `point` and the inverse of its variance here.
  MatrixXd precision;
  double log_mass = 0;  ///< Its part of log m_y.

  [[nodiscard]] Cluster cluster(double weight) const;
};

struct Modes {
  std::vector<Mode> found;  ///< Heaviest first; never empty.
  double log_m = 0;         ///< The log of their total mass: Laplace's estimate.
  std::uint64_t evaluations = 0;

  /// Appends each mode's Gaussian, weighted by its share of the mass.
  void append_clusters(std::vector<Cluster>& clusters) const;
};

class Surrogates;

/// From a start in each column. Given surrogates, it works on those, and refines them at the peaks that it finds.
Modes find_modes(const Problem& problem, int hypothesis, const MatrixXd& starts, Surrogates* surrogates = nullptr);
/// Draws of the prior to start from.
MatrixXd random_starts(const Problem& problem, int hypothesis, Index count = kBlockColumns);

}  // namespace pmbip::detail
