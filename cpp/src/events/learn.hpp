// Learning how far siblings inform each other, from later prices.
#pragma once

#include <span>

#include "pmbip/fair_price.hpp"

namespace pmbip::detail {

/// The filter under which the events' joint fair prices best foretell each contract's own later fair price. No outcome
/// is read. Of many events only the first are used, so their order should not depend on their content.
FairPriceFilter learn_siblings(const FairPriceFilter& filter, std::span<const History> histories,
                               std::span<const double> weights, const Execution& execution);

}  // namespace pmbip::detail
