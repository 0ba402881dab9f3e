// A bar's print and quote as one price, and the bounds that the quote sets on the fair price.
#pragma once

#include <cmath>

#include "pmbip/fair_price.hpp"
#include "simd/number.hpp"

namespace pmbip::detail {

/// The best quotes. A side that is missing stands at 0 or 1, where it bounds nothing.
struct Quote {
  double bid = 0, ask = 1;
  double imbalance = 0;  ///< (bid size - ask size) / their sum, or 0 if either is unknown.
  double has_mid = 0;    ///< 1 if both sides were given, even as 0 and 1, so that a price may be their mid.

  /// From a bar's values, which are NaN where unknown.
  static Quote of(double bid, double ask, double bid_size, double ask_size) {
    const double sizes = bid_size + ask_size;
    // Venues write 0 or 1 for an empty side of the book, and nobody bids 1 or offers at 0.
    return {bid < 1 ? bid : 0, ask > 0 ? ask : 1, sizes > 0 ? (bid_size - ask_size) / sizes : 0,
            bid + ask >= 0 ? 1.0 : 0.0};
  }

  [[nodiscard]] double distance_to(const Quote& other) const {
    return std::abs(bid - other.bid) + std::abs(ask - other.ask) + std::abs(imbalance - other.imbalance);
  }

  /// How clearly a print lies outside it, from 0 to 1.
  [[nodiscard]] double passed_by(double price) const {
    constexpr double kClearlyThrough = 0.02;
    constexpr double kRounding = 1e-6;
    return within((larger(bid - price, price - ask) - kRounding) * (1 / kClearlyThrough), 0, 1);
  }

  /// As far as it still holds: whole after one trade through it, which may be stray, and not at all after three.
  [[nodiscard]] Quote in_force(double passes) const {
    const double lost = square(square(larger(passes - 1, 0.0) / 2));
    return {bid - lost * bid, ask + lost * (1 - ask), imbalance, lost > 0 ? 0 : has_mid};
  }
};

/// A quote that is still there after trades have gone through it is more likely frozen than firm.
struct QuoteWatch {
  Quote last;
  double passes = 0;  ///< The trades that went through it since it last changed. One within it halves the count.

  /// Counts a trade at an unchanged quote.
  void count(double passed) { passes = smaller(passes * (1 + passed) / 2 + passed, 3.0); }
};

struct QuotedPrice {
  double price = 0;
  double tightness = 0;  ///< From 0 for no quote to 1 for no spread.
  double spread = 0;     ///< The width, in price, over which `price` itself is uncertain.
  double is_print = 1;   ///< From 0 for a price that is the mid to 1 for one that is not.
};

/// The print is brought within the quote, and then toward the mid as the sizes weight it (Stoikov 2018). The odds on
/// the mid grow with the print's age.
inline QuotedPrice combine(const FairPriceFilter& venue, double price, const Quote& quote, double bars_since_trade) {
  // With one side missing there is no mid, unless the other side leaves only a few ticks. One tick is as tight as can
  // be.
  constexpr double kWidestOneSided = 0.04;
  constexpr double kTick = 0.01;
  // A price this near its quote's mid is taken for the mid itself, and not for a trade.
  constexpr double kNearMid = 0.0025;
  const auto [bid, ask, imbalance, has_mid] = quote;
  const double mid = 0.5 * (bid + ask);
  const double room = smaller(bid, 1 - ask) > 0 ? 1 - (ask - bid) * (1 / venue.widest_spread)
                                                : (kWidestOneSided - (ask - bid)) * (1 / (kWidestOneSided - kTick));
  const double tightness = square(within(room, 0, 1));
  const double weight = tightness * (1 + bars_since_trade) / (1 + tightness * bars_since_trade);
  const double inside = within(price, bid, ask);
  const double is_print = smaller(std::abs(price - mid) * (1 / kNearMid) + (1 - has_mid), 1.0);
  const double weighted_mid = mid + venue.size_weight * imbalance * (ask - mid);
  return {inside + weight * (weighted_mid - inside), tightness, (1 - is_print) * (1 - tightness) * (ask - bid),
          is_print};
}

}  // namespace pmbip::detail
