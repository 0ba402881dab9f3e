// The sums that the checks need, and the tests on them. Sums over markets give the checks of the set.
#pragma once

#include "pmbip/checks.hpp"

namespace pmbip::detail {

/// Of a series whose terms have mean 0 given the earlier ones, if the model is right.
struct LagSums {
  double squares = 0, products = 0, squared_products = 0;

  void add(double value, double last) {
    squares += value * value;
    products += value * last;
    squared_products += value * last * value * last;
  }
  LagSums& operator+=(const LagSums& other);
};

/// How often something could have happened, did happen, and was expected to.
struct Occurrences {
  double chances = 0, observed = 0, expected = 0;

  void add(bool happened, double probability) {
    chances += 1;
    observed += happened ? 1 : 0;
    expected += probability;
  }
  Occurrences& operator+=(const Occurrences& other);
};

struct CheckSums {
  std::array<double, kRankBins> ranks{};
  Occurrences tails, reversals;
  LagSums direction, clustering;

  CheckSums& operator+=(const CheckSums& other);
  [[nodiscard]] CheckTable conclude(double level) const;
};

}  // namespace pmbip::detail
