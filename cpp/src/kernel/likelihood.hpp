// The likelihood kernel.
#pragma once

#include <array>

#include "kernel/interleaved.hpp"
#include "kernel/sources.hpp"

namespace pmbip::detail {
namespace {

/// The periods that go through the formulas side by side, as the registers allow.
constexpr std::size_t kStride = kWidth == 16 ? 4 : 2;
constexpr std::size_t kPlainPeriods = 128;
using Stride = Interleaved<Floats, kStride>;
using Column = std::array<Stride, kPlainPeriods / kStride>;

/// Takes kStride consecutive periods as one. The last stride is read from a padded copy.
struct StrideSource {
  using Number = Stride;
  LaneSource values;
  std::size_t last;
  const FastPeriod* padded;

  [[nodiscard]] Stride parameter(std::size_t row) const { return values.parameter(row); }
  [[nodiscard]] Covariates<Stride> period(std::size_t t) const {
    const FastPeriod* const periods = t == last ? padded : values.periods + t * kStride;
    return map_covariates<Stride>([&](auto covariate) {
      Stride stride;
      Stride::each([&](std::size_t i) { stride.at[i] = Floats(covariate(periods[i])); });
      return stride;
    });
  }
};

/// log2 of the product of density / normaliser, two periods at a time. Clears `in_range` in lanes where a factor
/// came near the ends of single precision.
inline Floats log2_product(const Column& density, const Column& normaliser, std::size_t count,
                           xsimd::batch_bool<float, Arch>& in_range) {
  Floats exponent(0.0F);
  Floats mantissa(1.0F);
  for (std::size_t t = 0; t < count; ++t) {
#pragma GCC unroll 2
    for (std::size_t i = 0; i < kStride; i += 2) {
      const Floats below = normaliser[t].at[i] * normaliser[t].at[i + 1];
      const Floats factor = density[t].at[i] * density[t].at[i + 1] / below;
      in_range = in_range & ((below > 0x1p-40F) & (factor > 0x1p-80F) & (factor < 0x1p80F));
      exponent += Math<Floats>::exponent(factor);
      mantissa *= Math<Floats>::mantissa(factor);
    }
  }
  return exponent + log_2(mantissa);
}

/// Whether all of the gate's arguments but the first, its intercept, are 0.
inline bool has_constant_gate(const TypeLayout& type, const LaneSource& source) {
  bool constant = type.activation == kNoRow;
  for (std::size_t i = 1; i < kMaxArguments && type.gate.rows[i] != kNoRow; ++i) {
    constant = constant && xsimd::all(source.parameter(type.gate.rows[i]) == 0.0F);
  }
  return constant;
}

/// The quick way: sums of plain densities, and one logarithm for the chunk. A second outcome needs one more
/// exponential for each type with a drift. Adds nothing, and returns false, if a period was too extreme for this.
template <std::size_t Outcomes>
[[gnu::flatten]] bool add_plainly(const Layout& model, const LaneSource& lanes, std::size_t periods, int outcome,
                                  const std::array<double*, Outcomes>& out) {
  const std::size_t last = (periods - 1) / kStride;
  const std::size_t count = last + 1;
  const std::size_t in_last = periods - last * kStride;
  std::array<FastPeriod, kStride> padded;
  Stride::each([&](std::size_t i) { padded[i] = lanes.periods[last * kStride + (i < in_last ? i : 0)]; });
  const StrideSource source{lanes, last, padded.data()};

  struct Columns {
    Column weight, normaliser;
    std::array<Column, Outcomes> density;
  } columns;
  const SerialTerms<Stride> serial(model, source, count);
  for (std::size_t k = 0; k < model.types.size(); ++k) {
    const auto add = [first = k == 0](Stride& total, const Stride& term) { total = first ? term : total + term; };
    const std::size_t varies = has_constant_gate(model.types[k], lanes) ? 0 : 1;
    gate_logits(model, k, source, varies == 0 ? 1 : count,
                [&](std::size_t t, const Stride& logit) { columns.weight[t] = exp_2(logit); });

    const auto direction = static_cast<float>(model.types[k].direction * (2 * outcome - 1));
    type_laws(model, k, source, serial, count, [&columns, add, direction, varies](std::size_t t, const auto& law) {
      const auto bell = [&](float sign) { return exp_2(law.log2_peak + law.noise(law.square(Floats(sign)))); };
      const Stride own = bell(direction);
      const Stride& weight = columns.weight[t * varies];
      const Stride height = weight * Math<Stride>::map<Math<Floats>::root>(law.own_precision);
      add(columns.normaliser[t], weight);
      add(columns.density[0][t], height * own);
      if constexpr (Outcomes == 2) add(columns.density[1][t], height * (law.kOutcomeFree ? own : bell(-direction)));
    });
  }

  xsimd::batch_bool<float, Arch> in_range(true);
  std::array<Floats, Outcomes> totals;
  for (std::size_t side = 0; side < Outcomes; ++side) {
    for (std::size_t i = in_last; i < kStride; ++i) columns.density[side][last].at[i] = columns.normaliser[last].at[i];
    totals[side] = log2_product(columns.density[side], columns.normaliser, count, in_range);
  }
  if (!xsimd::all(in_range)) return false;
  for (std::size_t side = 0; side < Outcomes; ++side) accumulate(totals[side], kLn2, out[side] + lanes.lane);
  return true;
}

[[gnu::flatten, gnu::noinline]] inline void add_in_logarithms(const Layout& model, LaneSource source,
                                                              std::size_t periods, int outcome, double* out) {
  while (periods > 0) {
    const std::size_t count = periods < chunk_length(model) ? periods : chunk_length(model);
    const Chunk<Floats> chunk(model, source, count, outcome);
    Floats total(0.0F);
    for (std::size_t t = 0; t < count; ++t) total += chunk.log_density(t, chunk.mixture(t));
    accumulate(total, 1, out + source.lane);
    source.periods += count;
    periods -= count;
  }
}

/// With two outcomes, out[0] is for `outcome` and out[1] for the other.
template <std::size_t Outcomes>
void sum_log_densities(const Layout& model, const Lanes* theta, Periods periods, int outcome,
                       const std::array<double*, Outcomes>& out) {
  for (double* const values : out) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) values[lane] = 0;
  }
  [[maybe_unused]] const FlushSubnormals flushing;
  for_each_chunk(kPlainPeriods, theta, periods,
                 [&](const LaneSource& source, std::size_t /*first*/, std::size_t count) {
                   if (add_plainly(model, source, count, outcome, out)) return;
                   for (std::size_t side = 0; side < Outcomes; ++side) {
                     add_in_logarithms(model, source, count, side == 0 ? outcome : 1 - outcome, out[side]);
                   }
                 });
}

inline void log_likelihood(const Layout& model, const Lanes* theta, Periods periods, int outcome, double* out) {
  sum_log_densities<1>(model, theta, periods, outcome, {out});
}

inline void log_likelihoods(const Layout& model, const Lanes* theta, Periods periods, double* out1, double* out0) {
  sum_log_densities<2>(model, theta, periods, 1, {out1, out0});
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
