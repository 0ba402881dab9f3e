// The likelihood kernel.
#pragma once

#include <array>

#include "paper/kernel/sources.hpp"
#include "simd/interleaved.hpp"

namespace pmbip::detail {
namespace {

/// The periods that go through the formulas side by side, as the registers allow.
constexpr std::size_t kStride = kWidth == 16 ? 4 : 2;
constexpr std::size_t kDirectPeriods = 128;
using Stride = Interleaved<Floats, kStride>;
using Strides = std::array<Stride, kDirectPeriods / kStride>;

/// Takes kStride consecutive periods as one. The last stride is read from a padded copy.
struct StrideSource {
  using Number = Stride;
  LaneSource values;
  std::size_t last;
  const FastPeriod* padded;

  [[nodiscard]] Stride parameter(std::size_t row) const { return values.parameter(row); }
  [[nodiscard]] Covariates<Stride> period(std::size_t t) const {
    return map_covariates<Stride>([&](auto covariate) { return gather(t, covariate); });
  }
  [[nodiscard]] Stride named(std::size_t t, std::size_t j) const {
    return gather(t, [j](const FastPeriod& period) { return period.named[j]; });
  }

  template <class Read>
  [[nodiscard]] Stride gather(std::size_t t, const Read& read) const {
    const FastPeriod* const periods = t == last ? padded : values.periods + t * kStride;
    Stride stride;
    Stride::each([&](std::size_t i) { stride.at[i] = Floats(read(periods[i])); });
    return stride;
  }
};

/// log2 of the product of density / normaliser, two periods at a time. Clears `in_range` in lanes where a factor
/// came near the ends of single precision.
inline Floats log2_product(const Strides& density, const Strides& normaliser, std::size_t count,
                           xsimd::batch_bool<float, Arch>& in_range) {
  Floats exponent(0.0F);
  Floats mantissa(1.0F);
  for (std::size_t t = 0; t < count; ++t) {
#pragma GCC unroll 2
    for (std::size_t i = 0; i < kStride; i += 2) {
      const Floats below = normaliser[t].at[i] * normaliser[t].at[i + 1];
      const Floats above = density[t].at[i] * density[t].at[i + 1];
      const Floats factor = above / below;
      in_range = in_range & ((below > 0x1p-40F) & (xsimd::min(above, factor) > 0x1p-110F) & (factor < 0x1p80F));
      exponent += Math<Floats>::exponent(factor);
      mantissa *= Math<Floats>::mantissa(factor);
    }
  }
  return exponent + log_2(mantissa);
}

/// The same with a weight on each period's logarithm. `weights` is padded with zeros to whole strides.
inline Floats weighted_log2_sum(const Strides& density, const Strides& normaliser, const float* weights,
                                std::size_t count, xsimd::batch_bool<float, Arch>& in_range) {
  Stride total(0.0);
  Stride least(1.0);
  Stride most(1.0);
  for (std::size_t t = 0; t < count; ++t) {
    const Stride factor = density[t] / normaliser[t];
    least = smaller(least, smaller(density[t], factor));
    most = larger(most, factor);
    const Stride logarithm = log_2(factor);
    Stride::each([&](std::size_t i) { total.at[i] += weights[t * kStride + i] * logarithm.at[i]; });
  }
  Floats sum(0.0F);
  Stride::each([&](std::size_t i) {
    in_range = in_range & (least.at[i] > 0x1p-100F) & (most.at[i] < 0x1p100F);
    sum += total.at[i];
  });
  in_range = in_range & xsimd::isfinite(sum);
  return sum;
}

inline bool has_constant_gate(const TypeLayout& type, const LaneSource& source) {
  if (!type.gate_slopes) return false;
  bool constant = true;
  for (const std::size_t row : *type.gate_slopes) constant = constant && xsimd::all(source.parameter(row) == 0.0F);
  return constant;
}

/// Writes the first type's term, and adds the others'.
struct Add {
  bool first;
  void operator()(Stride& total, const Stride& term) const { total = first ? term : total + term; }
};

/// Adds height * 2^exponent to each of the totals.
template <class... Totals>
[[gnu::flatten, gnu::noinline]] void add_densities(const Strides& height, const Strides& exponent, std::size_t count,
                                                   Add add, Totals&... totals) {
  for (std::size_t t = 0; t < count; ++t) {
    const Stride term = height[t] * exp_2(exponent[t]);
    (add(totals[t], term), ...);
  }
}

/// A chunk's sums over the types. Side 0 is the outcome asked for, and side 1 the other.
template <std::size_t Outcomes>
struct DirectSums {
  Strides normaliser;
  std::array<Strides, Outcomes> density;

  /// Adds type k's weight and weighted density. Each step has a loop of its own, because the processor overlaps short
  /// chains of instructions far better than long ones.
  void add_type(const Layout& model, std::size_t k, const StrideSource& source, const SerialTerms<Stride>& serial,
                int outcome) {
    const std::size_t count = source.last + 1;
    const Add add{k == 0};
    Strides height;
    const auto weigh = [this, &height, add](std::size_t t, const Stride weight) {
      height[t] = weight;
      add(normaliser[t], weight);
    };
    const std::size_t varying = has_constant_gate(model.types[k], source.values) ? 1 : count;
    gate_logits(model, k, source, varying, [weigh](std::size_t t, const Stride& logit) { weigh(t, exp_2(logit)); });
    const Stride constant = height[0];
    for (std::size_t t = varying; t < count; ++t) weigh(t, constant);

    std::array<Strides, Outcomes> exponent;
    const auto direction = static_cast<float>(model.types[k].direction * (2 * outcome - 1));
    type_laws(model, k, source, serial, count, [&height, &exponent, direction](std::size_t t, const auto& law) {
      const auto log2_density = [&](float sign) { return law.log2_peak + law.noise(law.square(Floats(sign))); };
      exponent[0][t] = log2_density(direction);
      if (Outcomes == 2 && !law.traits.outcome_free) exponent.back()[t] = log2_density(-direction);
      if (!law.traits.steady) height[t] = height[t] * Math<Stride>::map<Math<Floats>::root>(law.own_precision);
    });

    if (Outcomes == 2 && model.types[k].traits.outcome_free) {
      add_densities(height, exponent[0], count, add, density[0], density.back());
    } else {
      for (std::size_t side = 0; side < Outcomes; ++side)
        add_densities(height, exponent[side], count, add, density[side]);
    }
  }
};

/// The fast path: sums of the densities themselves, and one logarithm for the chunk. A second outcome needs one more
/// exponential for each type with a drift. Adds nothing, and returns false, if a period was too extreme for this.
template <std::size_t Outcomes>
[[gnu::flatten]] bool add_directly(const Layout& model, const LaneSource& lanes, std::size_t periods,
                                   const float* weights, int outcome, const std::array<double*, Outcomes>& out) {
  const std::size_t last = (periods - 1) / kStride;
  const std::size_t count = last + 1;
  const std::size_t in_last = periods - last * kStride;
  std::array<FastPeriod, kStride> padded;
  Stride::each([&](std::size_t i) { padded[i] = lanes.periods[last * kStride + (i < in_last ? i : 0)]; });
  const StrideSource source{lanes, last, padded.data()};

  const SerialTerms<Stride> serial(model, source, count);
  DirectSums<Outcomes> sums;
  for (std::size_t k = 0; k < model.types.size(); ++k) sums.add_type(model, k, source, serial, outcome);

  xsimd::batch_bool<float, Arch> in_range(true);
  std::array<Floats, Outcomes> totals;
  std::array<float, kDirectPeriods> padded_weights;
  if (weights != nullptr) {
    for (std::size_t t = 0; t < count * kStride; ++t) padded_weights[t] = t < periods ? weights[t] : 0;
  }
  for (std::size_t side = 0; side < Outcomes; ++side) {
    for (std::size_t i = in_last; i < kStride; ++i) sums.density[side][last].at[i] = sums.normaliser[last].at[i];
    totals[side] = weights == nullptr
                       ? log2_product(sums.density[side], sums.normaliser, count, in_range)
                       : weighted_log2_sum(sums.density[side], sums.normaliser, padded_weights.data(), count, in_range);
  }
  if (!xsimd::all(in_range)) return false;
  for (std::size_t side = 0; side < Outcomes; ++side) accumulate(totals[side], kLn2, out[side] + lanes.lane);
  return true;
}

[[gnu::flatten, gnu::noinline]] inline void add_in_logarithms(const Layout& model, LaneSource source,
                                                              std::size_t periods, const float* weights, int outcome,
                                                              double* out) {
  while (periods > 0) {
    const std::size_t count = periods < chunk_length(model) ? periods : chunk_length(model);
    const Chunk<Floats> chunk(model, source, count, outcome);
    Floats total(0.0F);
    for (std::size_t t = 0; t < count; ++t)
      total += (weights == nullptr ? 1.0F : *weights++) * chunk.log_density(t, chunk.mixture(t));
    accumulate(total, 1, out + source.lane);
    source.periods += count;
    periods -= count;
  }
}

/// With two outcomes, out[0] is for `outcome` and out[1] for the other.
template <std::size_t Outcomes>
void sum_log_densities(const Layout& model, const Lanes* theta, Periods periods, const float* weights, int outcome,
                       const std::array<double*, Outcomes>& out) {
  for (double* const values : out) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) values[lane] = 0;
  }
  [[maybe_unused]] const FlushSubnormals flushing;
  for_each_chunk(kDirectPeriods, theta, periods, [&](const LaneSource& source, std::size_t first, std::size_t count) {
    const float* const own = weights == nullptr ? nullptr : weights + first;
    if (add_directly(model, source, count, own, outcome, out)) return;
    for (std::size_t side = 0; side < Outcomes; ++side) {
      add_in_logarithms(model, source, count, own, side == 0 ? outcome : 1 - outcome, out[side]);
    }
  });
}

inline void log_likelihood(const Layout& model, const Lanes* theta, Periods periods, const float* weights, int outcome,
                           double* out) {
  sum_log_densities<1>(model, theta, periods, weights, outcome, {out});
}

inline void log_likelihoods(const Layout& model, const Lanes* theta, Periods periods, const float* weights,
                            double* out1, double* out0) {
  sum_log_densities<2>(model, theta, periods, weights, 1, {out1, out0});
}

[[gnu::flatten]] inline void log_densities(const Layout& model, const Lanes* theta, Periods periods, int outcome,
                                           Lanes* out) {
  for_each_chunk(chunk_length(model), theta, periods,
                 [&](const LaneSource& source, std::size_t first, std::size_t count) {
                   const Chunk<Floats> chunk(model, source, count, outcome);
                   for (std::size_t t = 0; t < count; ++t)
                     store(chunk.log_density(t, chunk.mixture(t)), out[first + t], source.lane);
                 });
}

inline void responsibilities(const Layout& model, const Lanes* theta, Periods periods, int outcome, Lanes* out) {
  const std::size_t types = model.types.size();
  for_each_chunk(chunk_length(model), theta, periods,
                 [&](const LaneSource& source, std::size_t first, std::size_t count) {
                   const Chunk<Floats> chunk(model, source, count, outcome);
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
