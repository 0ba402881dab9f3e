#include "pipeline/later_prices.hpp"

#include "pipeline/stages.hpp"
#include "prices/outlook.hpp"
#include "support/check.hpp"

namespace pmbip::detail {
namespace {

constexpr double kNanosecondsAForecast = 1500;
/// A time that has been through another unit may come back early by this many seconds.
constexpr double kRounding = 1e-3;

/// How long after the last bar a forecast is for, in seconds or, without times, in bars.
double length_of(const Horizon& when, const Outlook& outlook) {
  if (when.unit == Horizon::kBars) return when.value * outlook.gap();
  return when.unit == Horizon::kTime ? when.value - outlook.activity.time : when.value;
}

std::string find_horizon_fault(const Horizon& when, const Outlook& outlook) {
  if (!std::isfinite(when.value)) return "the time of its forecast is missing or infinite";
  if (when.unit != Horizon::kBars && std::isnan(outlook.activity.time))
    return "its bars have no times, so its forecast must be for a number of bars";
  const double length = length_of(when, outlook);
  if (length < (when.unit == Horizon::kTime ? -kRounding : 0))
    return concatenate("its forecast is for ", when.unit == Horizon::kBars ? -when.value : -length,
                       when.unit == Horizon::kBars ? " bars" : " seconds", " before its last bar");
  return {};
}

PriceDistribution distribution_after(double length, const Outlook& outlook, const Coefficients& coefficients,
                                     const Forecast& forecast) {
  PriceDistribution found = outlook.while_open(coefficients, length);
  const bool is_withdrawn = (forecast.evidence.status & Doubt::withdrawn) != 0;
  const double settled = is_withdrawn ? 1 : outlook.settled(length);
  const double yes = is_withdrawn ? 0 : forecast.probability;
  found.settles = {settled * (1 - yes), settled * yes};
  found.stays *= 1 - settled;
  found.returns *= 1 - settled;
  for (PriceDistribution::Move& move : found.moves) move.weight *= 1 - settled;
  return found;
}

}  // namespace

std::vector<PriceForecast> later_prices(const Forecaster& forecaster, std::span<const Forecast> forecasts,
                                        const std::function<PriceOrigin(std::size_t)>& origin_of,
                                        std::span<const Horizon> when, const Execution& execution) {
  require(price_model(forecaster.model).filters_prices(),
          "a price forecast needs a model that reads the fair price, such as the default");
  const std::size_t markets = forecasts.size();
  if (markets == 0) return {};
  require(when.size() == 1 || (!when.empty() && when.size() % markets == 0), markets,
          " markets need one horizon, or one each, not ", when.size());
  const Regressions regressions(forecaster.price_terms);
  std::vector<PriceForecast> found(std::max(when.size(), markets));
  std::vector<std::string> faults(markets);
  Team(after_filter(execution, markets)).for_each(markets, kNanosecondsAForecast, [&](std::size_t market) {
    const Forecast& forecast = forecasts[market];
    const auto [summary, activity] = origin_of(market);
    const Outlook outlook{activity, summary.fair, forecast.evidence.fair_price, summary.schedule};
    for (std::size_t row = market; row < found.size(); row += markets) {
      found[row].status = Doubt::invalid;
      if (activity.bars == 0) continue;
      const Horizon& horizon = when[row % when.size()];
      if (std::string fault = find_horizon_fault(horizon, outlook); !fault.empty()) {
        faults[market] = std::move(fault);
        continue;
      }
      const double length = std::max(length_of(horizon, outlook), 0.0);
      found[row] = {activity.time + length, outlook.fair_price,
                    distribution_after(length, outlook, regressions.suited_to(activity), forecast),
                    forecast.evidence.status};
    }
  });
  for (std::size_t market = 0; market < markets && forecaster.options.on_error == OnError::raise; ++market) {
    if (!faults[market].empty()) throw InvalidHistory(market, faults[market]);
  }
  return found;
}

}  // namespace pmbip::detail

pmbip::PriceTable pmbip::price_table(std::span<const PriceForecast> forecasts, std::span<const double> levels,
                                     std::span<const double> prices, const Execution& execution) {
  detail::require_levels(levels);
  detail::require_each_or_none(prices.size(), forecasts.size(), "price");
  PriceTable table{std::vector<PriceRow>(forecasts.size()), std::vector<double>(forecasts.size() * levels.size())};
  const auto fill = [&](std::size_t i) {
    const auto& [time, fair_price, found, status] = forecasts[i];
    table.rows[i] = {time,
                     found.last_price,
                     fair_price,
                     found.mean(),
                     found.sd(),
                     found.at(found.last_price),
                     found.above(prices.empty() ? kUnknown : prices[i]),
                     status};
    found.quantiles(levels, std::span(table.quantiles).subspan(i * levels.size(), levels.size()));
  };
  detail::Team(execution).for_each(forecasts.size(), 100 * static_cast<double>(levels.size() + 5), fill);
  return table;
}
