// The likelihood kernel.
#pragma once

#include <array>

#include "kernel/sources.hpp"

namespace pmbip::detail {
namespace {

/// Sums and normalisers lie in [1, K], so a chunk's product fits single precision and needs one logarithm.
template <std::size_t Outcomes>
[[gnu::flatten]] void sum_log_densities(const Layout& model, const Lanes* theta, Periods periods, int outcome,
                                        const std::array<double*, Outcomes>& out) {
  for (double* const values : out) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) values[lane] = 0;
  }
  for_each_chunk(model, theta, periods,
                 [&](const LaneSource& source, std::size_t /*first*/, std::size_t count) {
                   const Chunk<Floats, Outcomes> chunk(model, source, count, outcome);
                   Floats normaliser(1.0F);
                   std::array<LogSum<Floats>, Outcomes> product;
                   for (auto& side : product) side = {Floats(0.0F), Floats(1.0F)};
                   for (std::size_t t = 0; t < count; ++t) {
                     normaliser *= chunk.normaliser(t);
#pragma GCC unroll 2
                     for (std::size_t side = 0; side < Outcomes; ++side) {
                       const LogSum<Floats> mixture = chunk.mixture(t, side);
                       product[side] = {product[side].top + mixture.top, product[side].sum * mixture.sum};
                     }
                   }
                   for (std::size_t side = 0; side < Outcomes; ++side) {
                     accumulate(product[side].top + log_2(product[side].sum / normaliser), kLn2,
                                out[side] + source.lane);
                   }
                 });
}

inline void log_likelihood(const Layout& model, const Lanes* theta, Periods periods, int outcome,
                           double* out) {
  sum_log_densities<1>(model, theta, periods, outcome, {out});
}

inline void log_likelihoods(const Layout& model, const Lanes* theta, Periods periods, double* out1,
                            double* out0) {
  sum_log_densities<2>(model, theta, periods, 1, {out1, out0});
}

[[gnu::flatten]] inline void log_densities(const Layout& model, const Lanes* theta, Periods periods,
                                           int outcome, Lanes* out) {
  for_each_chunk(model, theta, periods, [&](const LaneSource& source, std::size_t first, std::size_t count) {
    const Chunk<Floats, 1> chunk(model, source, count, outcome);
    for (std::size_t t = 0; t < count; ++t)
      store(chunk.log_density(t, chunk.mixture(t)), out[first + t], source.lane);
  });
}

inline void responsibilities(const Layout& model, const Lanes* theta, Periods periods, int outcome,
                             Lanes* out) {
  const std::size_t types = model.types.size();
  for_each_chunk(model, theta, periods, [&](const LaneSource& source, std::size_t first, std::size_t count) {
    const Chunk<Floats, 1> chunk(model, source, count, outcome);
    for (std::size_t t = 0; t < count; ++t) {
      const LogSum<Floats> mixture = chunk.mixture(t);
      for (std::size_t k = 0; k < types; ++k) {
        store(chunk.responsibility(k, t, mixture), out[(first + t) * types + k], source.lane);
      }
    }
  });
}

}  // namespace
}  // namespace pmbip::detail
