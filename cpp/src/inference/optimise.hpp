// Maximises a target's log posterior over the samplers' space, from a start in every lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "inference/target.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// The log-likelihood less prior_weight * |point|^2 / 2.
struct Objective {
  const Target& target;
  int hypothesis = 1;
  double prior_weight = 1;
  mutable std::uint64_t evaluations =
      0;  ///< Draws times observations spent so far. So threads may not share an Objective.

  /// For one block: kLanes values and, unless `gradient` is null, their derivatives by the point.
  void evaluate(const Lanes* point, double* value, Lanes* gradient, Team& team) const;
};

struct Search {
  int iterations = 200;     ///< Evaluations of the gradient in one climb, at most.
  double tolerance = 1e-3;  ///< A lane stops when it expects to gain less than this.
  int threshold_grid = 16;  ///< Quantiles tried for each threshold between climbs; 0 leaves thresholds alone.
};

/// Moves every point uphill by BFGS, in turn with a grid search over thresholds. Returns the values reached.
std::vector<double> maximise(const Objective& objective, Draws& points, const Search& search, Team& team);

}  // namespace pmbip::detail
