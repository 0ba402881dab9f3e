// Descent of the divergence from one start, within the bounds of a box.
#pragma once

#include <span>
#include <vector>

#include "diagnostics/identifiability/chart.hpp"
#include "diagnostics/identifiability/quadrature.hpp"
#include "paper/kernel/draws.hpp"
#include "paper/kernel/periods.hpp"

namespace pmbip::detail {

struct Candidate {
  std::vector<double> point;
  double value = 0;        ///< The wrong outcome's expected log density: a constant, less the divergence.
  bool at_vertex = false;  ///< It lies at a vertex of the cube, and the gradient points outward.
};

/// Fisher scoring with Levenberg-Marquardt damping. Near the truth the divergence's Hessian is the Fisher information,
/// so a dozen steps do what takes a quasi-Newton method a hundred. The kernels' lanes hold the differences that give
/// the information, and then the trial steps.
class Scoring {
 public:
  /// Expects the nodes by rising volume. An `exact` gradient doubles the cost, and gains the last few digits.
  Scoring(const Truth& truth, const Chart& chart, const Nodes& nodes, bool exact);

  /// Takes up to so many steps, until they gain less than `tolerance`. Thresholds move only with `free_thresholds`.
  void improve(Candidate& candidate, int steps, double tolerance, bool free_thresholds);

 private:
  struct Local;

  /// Both return the point's parameters.
  std::vector<double> set_lane(std::size_t lane, std::span<const double> point);
  std::vector<double> set_lanes(std::span<const double> point);
  Local measure(const Candidate& candidate);
  /// Sets masses_ from log_densities_, and returns their unit.
  float weigh_nodes();
  double step(Candidate& candidate, double& damping);
  double place_thresholds(Candidate& candidate);

  const Layout& model_;
  const Chart& chart_;
  int outcome_;
  bool exact_;
  std::vector<FastPeriod> nodes_;
  std::vector<float> weights_;
  std::vector<double> log_widths_;  ///< Once for each lane.
  Draws theta_;
  std::vector<Lanes> log_densities_;
  std::vector<Lanes> masses_;  ///< Each node's width times its density.
};

}  // namespace pmbip::detail
