// A target's log posterior, and its maxima from many starts at once.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "paper/inference/columns.hpp"
#include "paper/inference/target.hpp"

namespace pmbip::detail {

/// The log-likelihood less |point|^2 / 2.
class LogPosterior {
 public:
  LogPosterior(const Target& target, int hypothesis, Team& team)
      : steps(target.step_coordinates()), target_(&target), hypothesis_(hypothesis), team_(team) {}

  /// To another with the same parameters.
  void set_target(const Target& target) { target_ = &target; }

  /// At each column. Step coordinates get a gradient of 0.
  VectorXd operator()(const MatrixXd& points, MatrixXd* gradients = nullptr);

  const std::vector<std::size_t> steps;
  std::uint64_t evaluations = 0;  ///< Draws times observations so far.

 private:
  const Target* target_;
  int hypothesis_;
  Team& team_;
};

/// Moves each column uphill by BFGS, with its step coordinates held. Returns the values reached.
VectorXd maximise_smooth(LogPosterior& posterior, MatrixXd& points);

/// From the points and values that maximise_smooth left, alternates it with a search over each step coordinate.
VectorXd maximise_with_steps(LogPosterior& posterior, MatrixXd& points, VectorXd values);

}  // namespace pmbip::detail
