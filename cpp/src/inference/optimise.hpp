// Maximises a sum of log-likelihoods over the samplers' space, from a start in every lane.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernel/kernels.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// sum of the terms - prior_weight * |point|^2 / 2
struct Objective {
  struct Term {
    Periods periods;
    int outcome = 1;
    const float* weights = nullptr;  ///< One for each period; null weights are all 1.
  };

  const Layout& model;
  std::vector<Term> terms;
  double prior_weight = 1;
  mutable std::uint64_t evaluations = 0;  ///< Draws times periods spent so far. So threads may not share an Objective.

  /// For one block: kLanes values and, unless `gradient` is null, their derivatives by the point.
  void evaluate(const Lanes* point, double* value, Lanes* gradient, Team& team) const;
};

/// The coordinates that move a volume threshold. The likelihood is a step function of each.
std::vector<std::size_t> threshold_coordinates(const Layout& model);

struct Search {
  int iterations = 200;     ///< Evaluations of the gradient in one climb, at most.
  double tolerance = 1e-3;  ///< A lane stops when it expects to gain less than this.
  int threshold_grid = 16;  ///< Quantiles tried for each threshold between climbs; 0 leaves thresholds alone.
};

/// Moves every point uphill by BFGS, in turn with a grid search over thresholds. Returns the values reached.
std::vector<double> maximise(const Objective& objective, Draws& points, const Search& search, Team& team);

}  // namespace pmbip::detail
