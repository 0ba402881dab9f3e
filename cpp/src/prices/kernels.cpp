#include "prices/kernels.hpp"

#include "simd/simd.hpp"

namespace pmbip::detail {
namespace {

using Sloped = Dual<Floats>;

/// Keeps one wild price from deciding a fit.
constexpr double kLeastProbability = 1e-8;

Floats normal_density(const Floats& z) {
  return exp_2(smaller(square(z), Floats(kFarthest * kFarthest)) * Floats(-0.5 * kLog2E)) * 0.39894228F;
}

Sloped normal_below(const Sloped& z) {
  const Floats tail = normal_tail(z.value);
  return {if_above(z.value, Floats(0.0F), 1.0F - tail, tail), normal_density(z.value) * z.slope};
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

// Newton's method on the log-odds, within a bracket that shrinks. Past 5 probits every price is rounded alike. A lane
// stays put once it has converged, so that it does not depend on the others.
[[gnu::flatten]] void solve(const decltype(PriceDistribution::moves)& moves, std::size_t count, Lanes& odds) {
  const FlushSubnormals flush;
  const Floats zero(0.0F);
  const Floats tolerance(static_cast<float>(1e-3 * std::min(moves[0].scale, 1.0) + 1e-6));
  const double total = moves[0].weight + moves[1].weight + moves[2].weight + 1e-300;
  for (std::size_t lane = 0; lane < count; lane += kWidth) {
    const Floats wanted = log_2(load(odds, lane)) * Floats(kLn2);
    Floats low(-5.0F), high(5.0F);
    Floats probit = within(Floats(moves[1].centre) + Floats(0.4 * moves[1].scale) * wanted, -5, 5);
    auto is_open = low < high;
    for (int iteration = 0; iteration < 40 && xsimd::any(is_open); ++iteration) {
      Floats below(1e-30F), above(1e-30F), density(1e-30F);
      for (const auto& [weight, centre, scale] : moves) {
        const Floats z = (probit - Floats(centre)) * Floats(1 / scale);
        const Floats tail = normal_tail(z);
        below += Floats(weight / total) * if_above(z, zero, 1.0F - tail, tail);
        above += Floats(weight / total) * if_above(z, zero, tail, 1.0F - tail);
        density += Floats(weight / total / scale) * normal_density(z);
      }
      const Floats shortfall = wanted - log_2(below / above) * Floats(kLn2);
      low = if_above(shortfall, zero, probit, low);
      high = if_above(shortfall, zero, high, probit);
      const Floats next = probit + shortfall * below * above / density;
      const Floats moved = xsimd::select(next >= low && next <= high, next, 0.5F * (low + high));
      const auto goes_on = xsimd::abs(moved - probit) > tolerance;
      probit = xsimd::select(is_open, moved, probit);
      is_open = is_open && goes_on;
    }
    store(within(probit, -4.99, 4.99), odds, lane);  // A search that ends at a bound stops just short of it.
  }
}

}  // namespace

template <>
const PriceKernels& table_for<PriceKernels, Isa::PMBIP_ISA>() {
  static constexpr PriceKernels kTable{.name = PMBIP_ISA_NAME, .score = score, .solve = solve};
  return kTable;
}

}  // namespace pmbip::detail
