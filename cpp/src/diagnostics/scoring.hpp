// Descent of the divergence from one start, within the bounds of a box.
#pragma once

#include <span>
#include <vector>

#include "diagnostics/quadrature.hpp"
#include "diagnostics/support.hpp"
#include "kernel/draws.hpp"

namespace pmbip::detail {

/// The box as a unit cube: omega's sticks, then each free parameter, on a log scale if its prior is.
/// Unlike the samplers' space it reaches the bounds, where the closest law usually lies.
class Chart {
 public:
  Chart(const Layout& model, Box box);

  [[nodiscard]] const Box& box() const { return box_; }
  [[nodiscard]] std::size_t dimension() const { return sticks_ + rows_.size(); }
  /// The row that a coordinate sets, if that is a threshold; else kNoRow.
  [[nodiscard]] std::size_t threshold_row(std::size_t coordinate) const;
  [[nodiscard]] std::vector<double> parameters(std::span<const double> point) const;
  /// The nearest point, if `theta` lies outside.
  [[nodiscard]] std::vector<double> point(std::span<const double> theta) const;

 private:
  [[nodiscard]] bool is_logarithmic(std::size_t row) const;

  const Layout& model_;
  Box box_;
  std::size_t sticks_ = 0;
  std::vector<std::size_t> rows_;
  std::vector<double> log_ratios_;  ///< Of each one's bounds.
};

struct Candidate {
  std::vector<double> point;
  double value = 0;  ///< The wrong outcome's expected log density: a constant, less the divergence.
};

/// Fisher scoring with Levenberg-Marquardt damping. Near the truth the divergence's Hessian is the Fisher information,
/// so a dozen steps do what takes a quasi-Newton method a hundred. The kernels' lanes hold the differences that give
/// the information, and then the trial steps.
class Scoring {
 public:
  /// Expects the nodes by rising volume. An `exact` gradient doubles the cost, and gains the last few digits.
  Scoring(const Truth& truth, const Chart& chart, const Nodes& nodes, bool exact);

  /// Takes up to so many steps, until they gain less than `tolerance`. Thresholds move only if they are `loose`.
  void improve(Candidate& candidate, int steps, double tolerance, bool loose);

 private:
  struct Local;

  /// Both return the point's parameters.
  std::vector<double> set_lane(std::size_t lane, std::span<const double> point);
  std::vector<double> set_lanes(std::span<const double> point);
  Local measure(const Candidate& candidate);
  double step(Candidate& candidate, double& damping);
  double place_thresholds(Candidate& candidate);

  const Layout& model_;
  const Chart& chart_;
  int outcome_;
  bool exact_;
  std::vector<FastPeriod> nodes_;
  std::vector<float> weights_;
  std::vector<float> log_widths_;
  Draws theta_;
  std::vector<Lanes> log_densities_;
};

}  // namespace pmbip::detail
