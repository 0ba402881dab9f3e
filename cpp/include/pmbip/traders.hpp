// Whose trades the price follows, and whose contracts only go round. docs/traders.md gives the method.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/execution.hpp"

namespace pmbip {

/// Views of columns with one value for each trade, in any order. Markets and accounts are numbered from 0.
struct Trades {
  std::span<const std::int32_t> market{};
  std::span<const double> price{};      ///< Of YES, from 0 to 1.
  std::span<const std::int8_t> side{};  ///< 1 if the taker bought YES, -1 if NO, and 0 if that is unknown.

  // The columns below may be empty.
  std::span<const std::int32_t> taker{}, maker{};  ///< -1 is an unknown account.
  std::span<const std::int64_t> time{};            ///< In any unit. Ties keep their order, unless times fall.
  std::span<const double> size{};                  ///< In contracts. NaN counts as 1.
  std::span<const double> price_after{};           ///< Where the trade left the price, if not at `price`; else NaN.

  // These have one value for each market, and may be empty too.
  std::span<const std::int64_t> event{};  ///< Siblings share a code.
  std::span<const double> outcome{};      ///< 1, 0, or NaN if it is unknown.
};

/// It describes an account's trades, and says nothing about anyone's conduct.
struct TraderSummary {
  /// The expected markout a contract of the next order that the account takes, and its 90% interval.
  double edge = 0, edge_lower = 0, edge_upper = 0;
  double p_informed = 0, p_noise = 0, p_adversarial = 0;
  double z_score = 0;  ///< Positive if prices or outcomes followed its orders, and negative if they turned back.
  double q_value = 1;  ///< The least false discovery rate at which it would be flagged.
  std::int64_t n_trades = 0;
  std::int64_t n_events = 0;  ///< Those in which it took an order that can be judged.
  double volume = 0;          ///< In contracts, as taker and as maker.
  double profit = 0;          ///< Before fees. A market with no outcome is valued at its last price.
  double maker_volume = 0, maker_profit = 0;
  /// The share of its volume that went round among a few accounts, and the trades that this amounts to.
  double circular_share = 0, circular_trades = 0;
};

struct MarketTraders {
  std::int64_t n_trades = 0, n_traders = 0;
  double volume = 0;
  /// Of the volume whose taker is known, by the probabilities of the taker's type. NaN if there is none, or if no
  /// account has kLeastEventsToFlag events.
  double informed_share = 0, noise_share = 0, adversarial_share = 0;
  double taker_return = 0, maker_return = 0;  ///< Profit over the money staked, before fees.
  double circular_share = 0;                  ///< Of the volume whose two accounts are known. NaN if there is none.
};

struct TraderTables {
  std::vector<TraderSummary> traders;  ///< By the account's number.
  std::vector<MarketTraders> markets;
};

/// An account with orders in fewer events than this is never flagged.
inline constexpr std::int64_t kLeastEventsToFlag = 3;

/// Judges each taker by the prices and outcomes that followed its orders. It runs on the calling thread.
TraderTables traders(const Trades& trades, const Execution& execution = {});

}  // namespace pmbip
