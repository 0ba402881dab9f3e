// Goes from the bars of a ladder of strikes to the distribution of its quantity, and then follows the markets live.
#include <array>
#include <cstddef>
#include <iostream>
#include <pmbip/pmbip.hpp>
#include <string>
#include <vector>

namespace {

struct Strike {
  double above = 0;
  std::vector<double> price, volume;
};

constexpr std::array kLevels{0.05, 0.5, 0.95};

void print(const std::vector<pmbip::EventOutcome>& outcomes, const std::vector<double>& quantiles) {
  for (const pmbip::EventOutcome& outcome : outcomes) {
    std::cout << "  " << outcome.lower << " to " << outcome.upper << ": " << outcome.probability << '\n';
  }
  std::cout << "  median " << quantiles[1] << ", and 90% within " << quantiles[0] << " to " << quantiles[2] << '\n';
}

}  // namespace

int main() {
  // The unemployment rate. The third strike's last print is stray: it is dearer than the strike below it.
  const std::vector<Strike> ladder{
      {4.0, {0.90, 0.91, 0.93}, {80, 60}},  {4.1, {0.70, 0.73, 0.74}, {120, 90}}, {4.2, {0.45, 0.48, 0.85}, {150, 2}},
      {4.3, {0.20, 0.22, 0.24}, {70, 110}}, {4.4, {0.07, 0.07, 0.08}, {30, 40}},
  };
  std::vector<pmbip::History> histories;
  for (const Strike& strike : ladder) {
    const pmbip::Contract contract{.event = 0, .kind = pmbip::EventKind::nested, .lower = strike.above};
    histories.push_back({.price = strike.price, .volume = strike.volume, .contract = contract});
  }

  const pmbip::Forecaster forecaster{pmbip::Model::market()};
  std::cout.precision(3);
  std::cout << "From the bars so far:\n";
  print(pmbip::event_distribution(forecaster, histories),
        pmbip::event_summary(forecaster, histories, kLevels).quantiles);

  // Live markets catch up on those bars, and then take new ones for any of the markets.
  pmbip::LiveMarkets live(forecaster);
  std::vector<std::size_t> markets;
  for (const pmbip::History& history : histories) {
    markets.push_back(live.add("above " + std::to_string(history.contract.lower), {}, history.contract));
  }
  live.update(markets, histories);

  const std::array price{0.50}, volume{200.0};
  live.update(std::array{markets[2]}, std::array{pmbip::History{.price = price, .volume = volume}});
  std::cout << "After a trade at " << price[0] << " in the third:\n";
  print(live.event_distribution(), live.event_summary(kLevels).quantiles);
}
