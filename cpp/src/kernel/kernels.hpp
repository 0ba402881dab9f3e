// The vectorised kernels: one source, compiled for each instruction set and chosen at run time.
//
// Unless it says otherwise, a kernel works on one block of kLanes draws. `point` has Layout::dimension rows
// and lies in the samplers' space, where the prior (with any population) is N(0, I). `theta` has
// Layout::rows() rows. Logarithms are natural here, whatever the base inside.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernel/draws.hpp"

namespace pmbip::detail {

struct Layout;

/// A Gaussian or Student-t law over points. Triangles are lower, packed row by row.
struct Component {
  std::vector<float> mean;
  std::vector<float> factor;    ///< The Cholesky factor of the scale matrix.
  std::vector<float> whitener;  ///< Its inverse.
  std::vector<char> heavy;      ///< The whitened coordinates of a Gaussian that are Student-t(4) instead.
  float log_peak = 0;           ///< log of (mixture weight times density at the mean), less N(0, I)'s at 0.

  int half_degrees = 0;  ///< nu / 2 of a Student-t; 0 for a Gaussian.
};

/// Mixture kernels take this many consecutive blocks at once.
inline constexpr std::size_t kGroup = 4;

constexpr std::size_t in_whole_groups(std::size_t draws) {
  return (blocks_for(draws) + kGroup - 1) / kGroup * kGroup * kLanes;
}

/// Of weights exp(log weight - top).
struct WeightSums {
  double top, sum, square_sum;

  [[nodiscard]] double effective_size() const { return sum * sum / square_sum; }
};

struct Kernels {
  const char* name;

  void (*transform)(const Layout&, const Lanes* point, Lanes* theta);
  /// The chain rule through `transform`.
  void (*pull_back)(const Layout&, const Lanes* point, const Lanes* by_theta, Lanes* by_point);

  /// Equation (4); writes kLanes values.
  void (*log_likelihood)(const Layout&, const Lanes* theta, Periods, int outcome, double* out);
  /// Both outcomes, for about half more than one costs.
  void (*log_likelihoods)(const Layout&, const Lanes* theta, Periods, double* out1, double* out0);
  /// Equation (3): out[t].
  void (*log_densities)(const Layout&, const Lanes* theta, Periods, int outcome, Lanes* out);
  /// The same in double precision, for one parameter vector.
  void (*exact_log_densities)(const Layout&, const double* theta, std::span<const Period>, int outcome, double* out);
  /// Their sums under both outcomes.
  void (*exact_log_likelihoods)(const Layout&, const double* theta, std::span<const Period>, double* out1,
                                double* out0);
  /// The probability that type k made move t: out[t * K + k].
  void (*responsibilities)(const Layout&, const Lanes* theta, Periods, int outcome, Lanes* out);
  /// sum_t weights[t] log f_y(t) (null weights are all 1) and its derivative by each row of theta.
  /// The derivative is 0 for fixed rows and thresholds; the shares of omega count as independent.
  void (*gradient)(const Layout&, const Lanes* theta, Periods, const float* weights, int outcome, double* value,
                   Lanes* by_theta);
  /// The derivative of log f_y(t) as period t's covariates change at the rates directions[t]: out[t].
  void (*period_slopes)(const Layout&, const Lanes* theta, Periods, const FastPeriod* directions, int outcome,
                        Lanes* out);

  /// Independent standard normals, a function of the key alone.
  void (*normals)(std::uint64_t key, std::size_t rows, Lanes* out);
  /// Block `index` of a randomly shifted lattice sequence, carried to the component's law.
  void (*draw)(const Component&, std::uint64_t key, std::size_t index, Lanes* point);
  /// log(N(0, I) / mixture) for kGroup blocks.
  void (*log_prior_ratio)(std::span<const Component>, const Lanes* points, float* out);
  /// One EM step's sums over `blocks` (a multiple of kGroup). For each component, about its mean and weighted
  /// by weight times responsibility: the total, the total of squares, first moments, then packed second
  /// moments.
  void (*mixture_moments)(std::span<const Component>, const Lanes* points, const float* weights, std::size_t blocks,
                          double* out);
  /// A Crank-Nicolson move of a random `share` of the whitened coordinates; step 1 draws them afresh. It leaves the
  /// Gaussian component invariant.
  /// `threshold` gets the gain in log-likelihood above which Metropolis-Hastings accepts.
  void (*propose)(const Component&, float share, float step, std::uint64_t key, const Lanes* point, Lanes* proposal,
                  Lanes* threshold);
  /// weights[i] = exp(beta * log_likelihood[i] + log_ratio[i] - top), over whole blocks. `log_ratio` may be null.
  WeightSums (*weigh)(const double* log_likelihood, const float* log_ratio, double beta, std::size_t count,
                      float* weights);
};

const Kernels& kernels();
/// Those that this processor can run, fastest first.
std::vector<const Kernels*> available_kernels();

/// `transform`, for every block.
Draws to_parameters(const Layout& model, const Draws& points);

class Team;
/// `log_likelihood`, for every block.
std::vector<double> log_likelihood_of_each(const Layout& model, const Draws& theta, Periods periods, int outcome,
                                           Team& team);

/// Roughly what one block costs, for deciding on threads.
constexpr double block_nanoseconds(std::size_t periods) { return 300 + 12.0 * static_cast<double>(periods); }

}  // namespace pmbip::detail
