// The samplers' vectorised kernels. They know no model: points lie in a space where the prior is N(0, I).
// Like those of kernels.hpp, they are compiled for each instruction set, and work on one block unless they say
// otherwise.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "paper/kernel/draws.hpp"
#include "simd/dispatch.hpp"

namespace pmbip::detail {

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

struct SamplerKernels {
  const char* name;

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

inline const SamplerKernels& sampler_kernels() { return chosen<SamplerKernels>(); }

}  // namespace pmbip::detail
