// The likelihood of later prices, which is compiled for each instruction set.
#pragma once

#include <span>

#include "pmbip/price_forecast.hpp"
#include "prices/mixture.hpp"
#include "simd/dispatch.hpp"
#include "simd/lanes.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kTerms = 52;
/// What the last terms mean, such as the hour, differs by venue. Their coefficients are 0 until a fit has seen one.
inline constexpr std::size_t kVenueTerms = 9;
using Coefficients = std::array<std::array<float, kPredictors>, kTerms>;

/// A forecast's origin and the price that followed.
template <class T>
struct LaterPrice {
  T weight;                                ///< 1, or 0 in a lane that is not used.
  T fair_probit, gap_to_fair, can_return;  ///< As PriceMixture takes them.
  T bottom, top;                           ///< The probits of the edges of the later price's tick.
  T stayed, returned;                      ///< 1 if it did, or else 0.
};

struct PriceExamples {
  std::array<Lanes, kTerms> terms;
  RecordLanes<LaterPrice> later;
};

struct PriceScore {
  double log_likelihood = 0;
  Coefficients gradient{};
  /// The sum of the outer products of the examples' gradients by the predictors.
  std::array<std::array<float, kPredictors>, kPredictors> information{};
};

struct PriceKernels {
  const char* name;
  PriceScore (*score)(const Coefficients&, std::span<const PriceExamples>);
  /// Replaces each of the first `count` odds by the probit at which the moves' weight below has those odds against
  /// their weight above.
  void (*solve)(const decltype(PriceDistribution::moves)&, std::size_t count, Lanes& odds);
};

}  // namespace pmbip::detail
