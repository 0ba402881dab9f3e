// From a market's trades to bets: each order, and what happened after it.
#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/traders.hpp"

namespace pmbip::detail {

/// One row of Trades, with its defaults filled in.
struct Fill {
  std::int64_t time;
  double price, price_after, size;
  std::int32_t taker, maker;
  int side;
};

/// An order, with responses that are positive if things went its way. There may be ten million, so it is kept small.
struct Bet {
  std::int32_t taker, market;
  float markout;  ///< From the price paid to the later price.
  float follow;   ///< How far other traders then moved the mid, scaled to lie between -1 and 1.
  float result;   ///< From there to the outcome, doubled. NaN but for a taker's first order in a resolved market.
  /// The classes of the price paid, of the size, of the side, and of how many orders the taker has.
  std::uint8_t level, size, is_yes, activity;
};

/// Appends the bets of one market, whose fills are in order of time.
void add_bets(std::span<const Fill> fills, std::int32_t market, double outcome, std::vector<Bet>& bets);

/// A taker's bets in one event, by market and then by time.
using Position = std::span<const Bet>;

/// Each known taker's bets, event by event.
class Records {
 public:
  /// `bets` has each event's markets together. `events` is empty or has a code for each market.
  Records(std::vector<Bet> bets, std::size_t n_traders, std::size_t n_markets, std::span<const std::int64_t> events);

  /// Those of unknown takers too.
  [[nodiscard]] std::span<const Bet> bets() const { return bets_; }
  [[nodiscard]] std::size_t n_markets() const { return n_markets_; }
  [[nodiscard]] std::vector<Position> positions(std::size_t trader) const;

 private:
  std::vector<Bet> bets_;
  std::vector<std::size_t> starts_;
  std::size_t n_markets_;
  std::span<const std::int64_t> events_;
};

/// The correlation that is allowed for between two bets of one taker, as a margin for trends that outlast a markout.
/// It makes an event worth at most eight independent bets.
inline constexpr double kCorrelation = 0.125;

/// How many times the variance of a sum of n such bets exceeds that of independent ones (Kish's design effect).
inline double design_effect(double n) { return 1 + kCorrelation * (n - 1); }

}  // namespace pmbip::detail
