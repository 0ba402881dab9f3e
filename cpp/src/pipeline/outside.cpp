#include "pipeline/outside.hpp"

#include <algorithm>
#include <cmath>

#include "data/bar_faults.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"

namespace pmbip::detail {
namespace {

/// A missing value leaves the one before it standing. So does a repeat, as files fill a forecast forward.
void note(OutsideValue& latest, double probability, std::size_t bar) {
  if (!std::isnan(probability) && probability != latest.probability) latest = {probability, static_cast<double>(bar)};
}

}  // namespace

OutsideValue& OutsideValue::take(const History& bars, std::string_view name, std::size_t first) {
  const std::span<const double> values = find_column(bars.outside, name);
  for (std::size_t at = first + bars.bars() - values.size(); const double value : values) note(*this, value, at++);
  return *this;
}

double clipped_log_odds(const OutsideForecast& forecast, double probability) {
  return std::clamp(price_to_log_odds(probability), -forecast.limit, forecast.limit);
}

double oldness(const OutsideForecast& forecast, double age) {
  if (forecast.old_age <= forecast.fresh_age) return 0;
  const double least = std::log1p(forecast.fresh_age);
  return std::clamp((std::log1p(std::max(age, 0.0)) - least) / (std::log1p(forecast.old_age) - least), 0.0, 1.0);
}

void add_outside(const OutsideForecast& forecast, const OutsideValue& value, std::size_t bars, Adjustment& adjustment) {
  if (!value.is_known()) return;
  const double share = oldness(forecast, value.age(bars));
  const auto now = [&](double OutsideWeight::* part) {
    return std::lerp(forecast.fresh.*part, forecast.old.*part, share);
  };
  const double weight = now(&OutsideWeight::weight);
  adjustment.shift += weight * (clipped_log_odds(forecast, value.probability) - now(&OutsideWeight::intercept));
  adjustment.slope += now(&OutsideWeight::sharpening) - weight * now(&OutsideWeight::slope);
}

Adjustment outside_adjustment(std::span<const OutsideForecast> forecasts, const History& history) {
  Adjustment adjustment;
  for (const OutsideForecast& forecast : forecasts)
    add_outside(forecast, OutsideValue().take(history, forecast.name), history.bars(), adjustment);
  return adjustment;
}

std::vector<Adjustment> outside_path(std::span<const OutsideForecast> forecasts, const History& history) {
  std::vector<Adjustment> path(forecasts.empty() ? 0 : history.bars());
  for (const OutsideForecast& forecast : forecasts) {
    const std::span<const double> values = find_column(history.outside, forecast.name);
    OutsideValue latest;
    for (std::size_t bar = path.size() - values.size(); const double value : values) {
      note(latest, value, bar);
      add_outside(forecast, latest, bar + 1, path[bar]);
      ++bar;
    }
  }
  return path;
}

void validate(std::span<const OutsideForecast> forecasts) {
  require(forecasts.size() <= kMaxOutsideForecasts, "a model takes at most ", kMaxOutsideForecasts,
          " outside forecasts, not ", forecasts.size());
  for (const OutsideForecast& forecast : forecasts) {
    require(std::ranges::count(forecasts, forecast.name, &OutsideForecast::name) == 1, "the outside forecast '",
            forecast.name, "' is named twice");
    double size = forecast.limit + forecast.fresh_age + forecast.old_age;
    for (const auto& [weight, intercept, slope, sharpening] : {forecast.fresh, forecast.old})
      size += std::abs(weight) + std::abs(intercept) + std::abs(slope) + std::abs(sharpening);
    require(size < 1e50 && std::min({forecast.limit, forecast.fresh_age, forecast.old_age}) >= 0,
            "the weights of the outside forecast '", forecast.name, "' cannot be right");
  }
}

}  // namespace pmbip::detail
