// Expectations under the true law of each period's move, as weighted periods.
#pragma once

#include <span>
#include <vector>

#include "diagnostics/identifiability/condense.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// The pair (y*, theta*) that generates the moves.
struct Truth {
  const Model& model;
  std::span<const double> theta;
  int outcome;
};

struct Rule {
  double step;  ///< Between nodes, in units of asinh((move - mean) / scale).
  double tail;  ///< The mass of each type that may lie past the last nodes.
};

struct Nodes : WeightedPeriods {
  std::vector<double> log_widths;  ///< A weight is the true density times a width.
  double log_density = 0;          ///< The truth's own, on average: the most that any law can reach.
};

/// Each period of the design once for each node, with the node as its move.
Nodes nodes(const Truth& truth, const WeightedPeriods& design, Rule rule);

/// Means over the periods, between f_y*(theta*) and f_1-y*(theta).
struct Divergence {
  double kl = 0;
  double bhattacharyya = 0;  ///< -log of the integral of the root of their product.
};

/// For each rival theta, in double precision.
std::vector<Divergence> divergences(const Truth& truth, std::span<const Period> periods,
                                    std::span<const std::vector<double>> rivals, Team& team);

/// For each type, a size that its base noise exceeds with a probability of at most `tail`.
std::vector<double> noise_reaches(const Truth& truth, double tail);

}  // namespace pmbip::detail
