// Where the price will be: the predictive distribution of a market's price at a later time. docs/price-forecast.md
// states the model.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "pmbip/forecaster.hpp"

namespace pmbip {

/// When a forecast is for.
struct Horizon {
  enum Unit : unsigned char {
    kSeconds,  ///< After the market's last bar.
    kTime,     ///< In seconds since 1970.
    kBars,  ///< After the last bar, in the market's usual time between bars. It is the only unit that needs no times.
  };
  double value = 1;
  Unit unit = kBars;
};

/// The distribution of a later price. It lies on the grid of ticks through the last price, or is 0 or 1 once settled.
struct PriceDistribution {
  /// The probit of the price is normal, and the price is then rounded to the tick.
  struct Move {
    double weight = 0, centre = 0, scale = 1;
  };

  double last_price = kUnknown;
  double previous_price = kUnknown;  ///< Before the last move.
  double tick = 0.01;
  // These weights and those of the moves sum to one.
  double stays = 1, returns = 0;
  std::array<double, 2> settles{};  ///< At 0 and at 1.
  std::array<Move, 3> moves{};

  /// The mean and the standard deviation are those before rounding to the tick.
  [[nodiscard]] double mean() const;
  [[nodiscard]] double sd() const;
  /// The probability of a price strictly above this one.
  [[nodiscard]] double above(double price) const;
  /// The probability of the tick that is nearest to this price, and of no settlement.
  [[nodiscard]] double at(double price) const;
  /// Each tick's probability is spread over kTieWidth, so that the range between two quantiles can hold the share that
  /// it claims even where one price holds most of the probability. Rounding to the tick gives the usual quantile.
  [[nodiscard]] double quantile(double level) const;
  /// The same for several levels, which costs much less than a call for each.
  void quantiles(std::span<const double> levels, std::span<double> found) const;

  static constexpr double kTieWidth = 1e-4;
};

struct PriceForecast {
  double time = kUnknown;  ///< That the forecast is for, if the market's times are known.
  double fair_price = kUnknown;
  PriceDistribution distribution{};
  std::uint32_t status = 0;  ///< As in Evidence.
};

/// `when` holds one horizon for all the markets, or one for each, or several such rounds one after another. There is a
/// result for each market in each round. Throws InvalidHistory for a horizon that lies before a market's last bar or
/// needs times that it lacks, and std::invalid_argument for a model that does not read the fair price.
std::vector<PriceForecast> price_forecast(const Forecaster& forecaster, std::span<const History> histories,
                                          std::span<const Horizon> when, const Execution& execution = {});

struct PriceRow {
  double time, last_price, fair_price, mean, sd, p_unchanged, p_above;
  std::uint32_t status;
};

struct PriceTable {
  std::vector<PriceRow> rows;
  std::vector<double> quantiles;  ///< Row by row.
};

/// The usual figures of many forecasts. `prices` holds the price for each one's p_above, or none.
PriceTable price_table(std::span<const PriceForecast> forecasts, std::span<const double> levels,
                       std::span<const double> prices = {}, const Execution& execution = {});

}  // namespace pmbip
