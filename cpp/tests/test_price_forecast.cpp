// The distribution of a later price against sums over its own ticks, and a live market against the batch.
#include <array>
#include <pmbip/pmbip.hpp>
#include <vector>

#include "expect.hpp"

using namespace pmbip;
using namespace pmbip::testing;

int main() {
  const std::vector price{0.40312, 0.41277, 0.41277, 0.38905, 0.42161, 0.41733};
  const std::vector time{0.0, 60.0, 120.0, 180.0, 240.0, 300.0};
  const History history{.price = price, .time = time};
  const Forecaster forecaster{Model::market()};
  const std::array<Horizon, 3> when{{{30, Horizon::kSeconds}, {5, Horizon::kBars}, {30'000, Horizon::kTime}}};
  const std::vector<PriceForecast> found = price_forecast(forecaster, {&history, 1}, when);
  expect_near(found[1].time, 600, 1e-3, "five bars");

  for (const PriceForecast& forecast : found) {
    const PriceDistribution& later = forecast.distribution;
    std::array<double, 3> moments{};
    for (int ticks = -4173; ticks <= 5826; ++ticks) {
      const double at = later.last_price + ticks * later.tick;
      moments = {moments[0] + later.at(at), moments[1] + at * later.at(at), moments[2] + at * at * later.at(at)};
      if (ticks % 500 == 0) expect_near(later.above(at), 1 - moments[0], 1e-9, "above", at);
    }
    expect_near(moments[0], 1, 1e-9, "the total");
    expect_near(later.mean(), moments[1], later.tick, "the mean");
    expect_near(later.sd(), std::sqrt(moments[2] - moments[1] * moments[1]), later.tick, "the deviation");
    for (const double level : {0.001, 0.05, 0.3, 0.5, 0.8, 0.999}) {
      const double quantile = later.quantile(level);
      expect(later.above(quantile + later.tick) <= 1 - level && later.above(quantile - later.tick) >= 1 - level,
             "the quantile", level);
    }
  }

  LiveMarkets live(forecaster);
  const std::array markets{live.add("a")};
  live.update(markets, std::array{history.slice(0, 2)});
  live = LiveMarkets::from_bytes(live.to_bytes());
  live.update(markets, std::array{history.slice(2, 6)});
  expect(live.price_forecast(markets, when)[2].distribution.sd() == found[2].distribution.sd(), "a live market");
  expect_throws<InvalidHistory>([&] { (void)live.price_forecast(markets, {{{200, Horizon::kTime}}}); },
                                "100 seconds before");
  return finish();
}
