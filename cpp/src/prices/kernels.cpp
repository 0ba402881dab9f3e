#include "prices/kernels.hpp"

#include "simd/simd.hpp"

namespace pmbip::detail {
namespace {

using Sloped = Dual<Floats>;

/// Keeps one wild price from deciding a fit.
constexpr double kLeastProbability = 1e-8;

Sloped normal_below(const Sloped& z) {
  const Floats tail = normal_tail(z.value);
  const Floats density = exp_2(smaller(square(z.value), Floats(144.0F)) * Floats(-0.5 * kLog2E)) * 0.39894228F;
  return {if_above(z.value, Floats(0.0F), 1.0F - tail, tail), density * z.slope};
}

/// With its derivative by one predictor.
Sloped log_probability(const std::array<Floats, kPredictors>& predictors, std::size_t by,
                       const LaterPrice<Floats>& later) {
  const auto fixed = [](const Floats& value) { return Sloped(value, Floats(0.0F)); };
  std::array<Sloped, kPredictors> sloped;
  for (std::size_t j = 0; j < kPredictors; ++j) sloped[j] = {predictors[j], Floats(j == by ? 1.0F : 0.0F)};
  const PriceMixture<Sloped> mixture(sloped, fixed(later.fair_probit), fixed(later.gap_to_fair),
                                     fixed(later.can_return));
  Sloped total = mixture.stays * fixed(later.stayed) + mixture.returns * fixed(later.returned) + kLeastProbability;
  for (std::size_t k = 0; k < mixture.scale.size(); ++k) {
    const Sloped low = (fixed(later.bottom) - mixture.centre[k]) / mixture.scale[k];
    const Sloped high = (fixed(later.top) - mixture.centre[k]) / mixture.scale[k];
    // Single precision holds the lower tail well and the upper badly, so an upper cell is mirrored.
    const Sloped side = fixed(if_above(low.value, Floats(0.0F), Floats(-1.0F), Floats(1.0F)));
    const Sloped share = side * (normal_below(side * high) - normal_below(side * low));
    total = total + mixture.weight[k] * larger(share, Sloped(0.0));
  }
  return log_2(total) * kLn2;
}

[[gnu::flatten]] PriceScore score(const Coefficients& coefficients, std::span<const PriceExamples> examples) {
  const FlushSubnormals flush;
  PriceScore found;
  std::array<std::array<Floats, kPredictors>, kTerms> gradient{};
  std::array<std::array<Floats, kPredictors>, kPredictors> information{};
  for (const PriceExamples& block : examples) {
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
      const LaterPrice<Floats> later = load(block.later, lane);
      std::array<Floats, kPredictors> predictors{};
      for (std::size_t i = 0; i < kTerms; ++i) {
        for (std::size_t j = 0; j < kPredictors; ++j) predictors[j] += coefficients[i][j] * load(block.terms[i], lane);
      }
      std::array<Floats, kPredictors> slopes;
#pragma GCC unroll 4
      for (std::size_t j = 0; j < kPredictors; ++j) {
        const Sloped one = log_probability(predictors, j, later);
        slopes[j] = later.weight * one.slope;
        if (j == 0) found.log_likelihood += xsimd::reduce_add(later.weight * one.value);
      }
      for (std::size_t j = 0; j < kPredictors; ++j) {
        for (std::size_t i = 0; i < kTerms; ++i) gradient[i][j] += slopes[j] * load(block.terms[i], lane);
        for (std::size_t i = 0; i < kPredictors; ++i) information[i][j] += slopes[j] * slopes[i];
      }
    }
  }
  for (std::size_t j = 0; j < kPredictors; ++j) {
    for (std::size_t i = 0; i < kTerms; ++i) found.gradient[i][j] = xsimd::reduce_add(gradient[i][j]);
    for (std::size_t i = 0; i < kPredictors; ++i) found.information[i][j] = xsimd::reduce_add(information[i][j]);
  }
  return found;
}

}  // namespace

template <>
const PriceKernels& table_for<PriceKernels, Isa::PMBIP_ISA>() {
  static constexpr PriceKernels kTable{.name = PMBIP_ISA_NAME, .score = score};
  return kTable;
}

}  // namespace pmbip::detail
