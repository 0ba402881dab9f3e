// One history's posterior over the parameters, as weighted draws that can be reused.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "paper/market/solve.hpp"

namespace pmbip::detail {

/// In the samplers' space.
std::vector<double> mean_point(const WeightedDraws& draws);

/// Parameter vectors, with a weight for each lane. The weights sum to 1.
struct WeightedParameters {
  Draws theta;
  std::vector<float> weights;
};

/// How log BF differs on other periods.
struct Shift {
  double change = 0;
  double se = 0;
  unsigned status = 0;
};

class SampledPosterior {
 public:
  /// How many draws are kept: few where each is used dozens of times, and many where it is used once.
  enum class Size : unsigned char { few, many };

  /// Keeps references to its arguments.
  SampledPosterior(const Model& model, std::span<const Period> periods, const Options& options, Size size, Team& team);

  /// m_y(other) / m_y is the posterior mean of the likelihood ratio, so most Monte Carlo error cancels.
  [[nodiscard]] Shift shift_to(std::span<const Period> other);
  /// An upper bound on that change under the two posteriors, taken period by period. Expects as many periods as it has.
  [[nodiscard]] double bound_to(std::span<const Period> other) const;

  const Model& model;
  std::span<const Period> periods;
  Team& team;
  std::optional<double> tilt;  ///< The model's common tilt. With one, there are no draws.
  Marginals marginals;
  std::array<WeightedParameters, 2> draws;  ///< By outcome.

 private:
  /// Of each draw of the outcome's draws.
  [[nodiscard]] std::vector<double> log_likelihoods(std::span<const Period> part, int outcome) const;

  const Options& options_;
  std::array<std::vector<double>, 2> whole_;  ///< The log_likelihoods of all the periods, once they are needed.
};

}  // namespace pmbip::detail
