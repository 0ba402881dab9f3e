// Learns a venue's noise from its histories alone.
#pragma once

#include <span>

#include "pmbip/fair_price.hpp"
#include "support/linear_algebra.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// The filter at a point with a coordinate for each parameter that `learner` learns. The origin is `start`, and a unit
/// is one standard deviation of the prior.
FairPriceFilter filter_at(FairPriceFilter start, Learner learner, const VectorXd& point);

struct LearntFilter {
  FairPriceFilter filter;
  bool converged;
};

/// The posterior mode, under a prior centred on `start`. Expects histories without a fault, and a relative weight for
/// each that is about 1. The result depends on neither the threads nor the order of the histories.
LearntFilter learn_filter(const FairPriceFilter& start, std::span<const History> histories,
                          std::span<const double> weights, Team& team);

}  // namespace pmbip::detail
