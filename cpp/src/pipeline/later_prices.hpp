// The price forecast of markets that have been through the pipeline, for batches and live markets alike.
#pragma once

#include <span>
#include <vector>

#include "pipeline/state.hpp"
#include "pmbip/price_forecast.hpp"

namespace pmbip::detail {

/// A market after its last bar.
struct PriceOrigin {
  Summary summary;
  Activity activity;
};

/// As price_forecast. origin_of(i) goes with forecasts[i], and may be called on any thread.
std::vector<PriceForecast> later_prices(const Forecaster& forecaster, std::span<const Forecast> forecasts,
                                        const std::function<PriceOrigin(std::size_t)>& origin_of,
                                        std::span<const Horizon> when, const Execution& execution);

}  // namespace pmbip::detail
