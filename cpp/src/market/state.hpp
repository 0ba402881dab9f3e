// Bars into a market's running state and into the periods that the model reads. Batches, paths and streams share it.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "fair/markets.hpp"
#include "pmbip/model.hpp"

namespace pmbip::detail {

/// All that is remembered of a market's bars, apart from their periods. Its size does not grow with them.
struct MarketState {
  FairState fair;
  Preparer::State preparer{};
  double prior_log_odds = kUnknown;  ///< Unknown until the first bar, unless it was given.
  double last_price = 0;
  double last_log_odds = 0;
  double periods = 0;
  double moves = 0;  ///< The periods with a move, for a model that reads prices as printed.
  std::array<double, 2>
      log_likelihood{};  ///< By outcome, with no free parameter. Under the fair price only their difference counts.

  [[nodiscard]] std::size_t bars() const { return static_cast<std::size_t>(fair.reader.bars); }
};

/// What a market's Evidence needs, besides its marginal likelihoods.
struct Summary {
  double prior_log_odds = kUnknown;
  double last_price = kUnknown;
  double last_log_odds = kUnknown;
  FairPrice fair{kUnknown, kUnknown};
  /// For a model that reads the fair price: the first fair log-odds, their move since, and log m_1 if every
  /// tilt were 1.
  double first_log_odds = kUnknown;
  double fair_move = kUnknown;
  double calibrated_log_m1 = kUnknown;
  std::size_t periods = 0;
  unsigned status = 0;
};

/// Expects at least one bar.
Summary summarise(const Model& model, const MarketState& state);

struct MarketPeriod {
  std::size_t market;  ///< Position among the histories.
  std::size_t bar;     ///< At which the period ends.
  std::size_t slot;    ///< Below kLanes. Markets whose periods come interleaved have different slots.
  const Period& period;
};

/// Takes each history's bars into its state, on the calling thread, and hands over each market's new periods in order.
/// Expects histories without a fault. `use` may be empty if the model reads the fair price; no period is then made.
void take_bars(const Model& model, std::span<const History> histories, std::span<MarketState> states, Team& team,
               const std::function<void(const MarketPeriod&)>& use);

/// The last step of take_bars: notes the history's last price and, for a new market, its prior.
void note_ends(const ModelSpec& spec, const History& history, MarketState& state);

struct Prepared {
  std::vector<Period> periods;
  std::vector<std::size_t> bar;  ///< The bar at which each period ends.
  Summary summary;
};

/// Expects a history without a fault.
Prepared prepare(const Model& model, const History& history, Team& team);

}  // namespace pmbip::detail
