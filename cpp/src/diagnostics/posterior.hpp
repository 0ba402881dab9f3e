// One history's posterior over the parameters, as weighted draws that can be reused.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "inference/method.hpp"

namespace pmbip::detail {

/// Parameter vectors, with a weight for each lane. The weights sum to 1.
struct Cloud {
  Draws theta;
  std::vector<float> weights;
  std::vector<double> mean_point;  ///< In the samplers' space.
};

/// How log BF differs on other periods.
struct Shift {
  double change = 0;
  double se = 0;
  unsigned status = 0;
};

class SampledPosterior {
 public:
  /// Keeps references to all four.
  SampledPosterior(const Model& model, std::span<const Period> periods, const Options& options, Team& team);

  /// The parameters at the posterior mean in the samplers' space, which always lie in the prior's support.
  [[nodiscard]] std::vector<double> centre(int outcome) const;
  /// m_y(other) / m_y is the posterior mean of the likelihood ratio, so most Monte Carlo error cancels.
  [[nodiscard]] Shift shift_to(std::span<const Period> other) const;

  const Model& model;
  std::span<const Period> periods;
  Team& team;
  Marginals marginals;
  std::array<Cloud, 2> clouds;  ///< By outcome.

 private:
  const Options& options_;
};

/// Runs body(team, market, its periods) on each history, except those that `options` skips as invalid.
void for_each_market(const Model& model, std::span<const History> histories, const Options& options,
                     const Execution& execution, const std::function<void(Team&, std::size_t, const Prepared&)>& body);

}  // namespace pmbip::detail
