// Whether a history shows that any of its price's movement lasts.
#pragma once

#include "pmbip/identifiability.hpp"

namespace pmbip::detail {

/// Sets p_no_lasting_move. A gap that rests on moves which may all be bounce is not identifiable.
void require_lasting_moves(const FairPriceFilter& filter, const History& history, Separation& separation);

}  // namespace pmbip::detail
