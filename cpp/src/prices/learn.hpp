// Learning the price forecast's regressions from histories alone.
#pragma once

#include <span>

#include "pmbip/forecaster.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

struct PriceLearning {
  std::size_t examples = 10'000;  ///< The most that are drawn.
  double prior_examples = 100;    ///< The coefficients that the search starts from count for about this many.
  bool for_one_venue = true;
  int most_steps = 25;
};

/// Expects histories without a fault. Each gives examples in proportion to its weight and the root of its length.
PriceTerms learn_price_terms(const FairPriceFilter& venue, std::span<const History> histories,
                             std::span<const double> weights, Team& team, const PriceLearning& learning = {},
                             const PriceTerms& start = {});

}  // namespace pmbip::detail
