// What the filter tells a contract's siblings.
#pragma once

#include "pmbip/fair_price.hpp"

namespace pmbip::detail {

struct Belief : FairPrice {
  float residual = 0;     ///< The last reading less the fair log-odds: the part of it that the filter has not believed.
  float doubt = 0;        ///< The part of the variance that comes from not knowing whether that reading was stray.
  float scale = 0;        ///< The recent size of the market's surprises, in log-odds at a price of one half.
  float latest_news = 0;  ///< The square of the fair log-odds' latest large move, as it fades.
  float first = 0;        ///< The first reading's log-odds.
  float still_bars = 0;   ///< Since the last trade, move or change of the quote.
  float bid = 0, ask = 1;  ///< The quote that is in force.
};

}  // namespace pmbip::detail
