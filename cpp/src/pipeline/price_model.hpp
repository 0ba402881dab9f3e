// The two models of a market's prices. Under the fair-price model the filter accounts for the prints, and any trader
// types read the moves of the fair price. Under the paper's, the types account for the printed moves themselves.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "pipeline/state.hpp"
#include "pmbip/model.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

struct MarketPeriod {
  std::size_t market;  ///< Position among the histories.
  std::size_t bar;     ///< At which the period ends.
  std::size_t slot;    ///< Below kLanes. Markets whose periods come interleaved have different slots.
  const Period& period;
};

using PeriodUse = std::function<void(const MarketPeriod&)>;

/// One market's part of a Design.
struct Simulation {
  std::span<const double> theta;
  int outcome;
  std::span<const Bar> bars;  ///< After the first. Their volumes and covariates are read.
};

/// The model and the volumes under which simulated histories have the same periods as a given one.
struct Replica {
  Model model;
  std::vector<double> volume{};
};

class PriceModel {
 public:
  /// Takes each history's bars into its state, on the calling thread, and hands over each market's new periods in
  /// order. Expects histories without a fault. `use` may be empty if there is a common tilt; no period is then made.
  virtual void take_bars(const Model& model, std::span<const History> histories, std::span<MarketState> states,
                         Team& team, const PeriodUse& use) const = 0;
  /// Expects at least one bar.
  [[nodiscard]] virtual Summary summarise(const MarketState& state, const Contract& contract) const = 0;
  /// If there is no free parameter and every type has the same tilt, log BF is that tilt times the move of the fair
  /// log-odds, and the types need not run.
  [[nodiscard]] virtual std::optional<double> common_tilt(const Model& model) const = 0;

  /// Writes the log-odds after each bar to the rest of `path`, whose first value is given.
  virtual void simulate(const Model& model, const Simulation& market, Random& random, std::span<double> path) const = 0;
  [[nodiscard]] virtual Replica replica(const Model& model, const History& history, const Prepared& prepared) const = 0;
  /// Whether it reads quotes and bars with no move through the filter, whose noise a fit can then learn.
  [[nodiscard]] virtual bool filters_prices() const = 0;

 protected:
  ~PriceModel() = default;

  // The parts of take_bars and summarise that the two share.
  static void note_ends(const History& history, double first_log_odds, MarketState& state);
  static Summary common_summary(const MarketState& state, const Contract& contract, bool has_moved);
  /// A real market stands still once its price is 0 or 1. Simulated scales that grow with past moves would run away
  /// there.
  static bool is_settled(double log_odds) { return std::abs(log_odds) > price_to_log_odds(1); }
};

const PriceModel& fair_price_model();
const PriceModel& printed_price_model();
inline const PriceModel& price_model(const Model& model) {
  return model.spec().preparation.fair_price ? fair_price_model() : printed_price_model();
}

/// Expects a history without a fault.
Prepared prepare(const Model& model, const History& history, Team& team);

}  // namespace pmbip::detail
