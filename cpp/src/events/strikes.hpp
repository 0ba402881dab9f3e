// The points of an event's distribution function that its prices determine.
#pragma once

#include <array>
#include <vector>

#include "events/event.hpp"

namespace pmbip::detail {

/// What lies beyond the outermost strike on one side.
struct Tail {
  double priced = 0;  ///< Its probability by the prices. At the lowest tick this is only an upper bound.
  double probit = 0;  ///< The standard normal quantile that leaves the tail's estimated probability above it.
  double scale = 0;   ///< The standard deviation of the normal law that fits the nearest strikes.
};

struct Strikes {
  std::vector<double> edges, cdf;  ///< At least one, in rising order.
  std::array<Tail, 2> tails;       ///< The lower, then the upper.
};

/// The event's strikes, less those whose prices say only "at most this". Expects an event with a quantity.
Strikes informative_strikes(const Event& event);

}  // namespace pmbip::detail
