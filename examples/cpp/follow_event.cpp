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

void print(const pmbip::Events& events, const std::vector<pmbip::Clock>& clocks,
           const std::vector<pmbip::Evidence>& evidence) {
  for (const pmbip::EventOutcome& outcome : events.distribution(clocks, evidence).outcomes) {
    std::cout << "  " << outcome.lower << " to " << outcome.upper << ": " << outcome.probability << '\n';
  }
  const std::array levels{0.05, 0.5, 0.95};
  const std::vector<double> quantiles = events.summary(clocks, evidence, levels).quantiles;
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
  std::vector<pmbip::Contract> contracts;
  for (const Strike& strike : ladder) {
    histories.push_back({.price = strike.price, .volume = strike.volume});
    contracts.push_back({.event = 0, .kind = pmbip::EventKind::nested, .lower = strike.above});
  }

  const pmbip::Model model = pmbip::Model::market();
  const pmbip::Events events(contracts);
  std::vector<pmbip::Clock> clocks = pmbip::clocks_of(histories);
  std::vector<pmbip::Evidence> evidence = pmbip::infer(model, histories);
  std::cout.precision(3);
  std::cout << "From the bars so far:\n";
  print(events, clocks, evidence);

  // Live markets catch up on those bars, and then take new ones for any of the markets.
  pmbip::LiveMarkets live(model);
  std::vector<std::size_t> markets;
  for (const Strike& strike : ladder) markets.push_back(live.add("above " + std::to_string(strike.above)));
  live.update(markets, histories);

  const std::array price{0.50}, volume{200.0};
  live.update(std::array{markets[2]}, std::array{pmbip::History{.price = price, .volume = volume}});
  for (const std::size_t market : markets) {
    evidence[market] = live.evidence(market);
    clocks[market].bars = live.n_bars(market);
  }
  std::cout << "After a trade at " << price[0] << " in the third:\n";
  print(events, clocks, evidence);
}
