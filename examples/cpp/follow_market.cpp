// Follows a live market: reads a bar a line, "price volume", and prints the probability of YES after each.
//
//     follow_market [MODEL] < bars
//
// MODEL is a file from `pmbip fit` or MarketOutcomeEstimator.save. The numbers are the ones that Python gives.
#include <exception>
#include <iostream>
#include <limits>
#include <pmbip/pmbip.hpp>
#include <sstream>
#include <stdexcept>
#include <string>
#include <vector>

namespace {

struct Bar {
  double price = 0;
  double volume = 0;
};

Bar parse(const std::string& line) {
  std::istringstream fields(line);
  Bar bar;
  std::string rest;
  if (!(fields >> bar.price >> bar.volume) || fields >> rest) throw std::invalid_argument("expected: price volume");
  return bar;
}

void follow(const pmbip::Forecaster& forecaster) {
  pmbip::OnlinePosterior stream(forecaster);
  std::vector<double> prices;
  std::vector<double> volumes;
  for (std::string line; std::getline(std::cin, line);) {
    try {
      const Bar bar = parse(line);
      stream.update(bar.price, bar.volume);
      prices.push_back(bar.price);
      volumes.push_back(bar.volume);
      std::cout << "live " << stream.forecast().probability << '\n' << std::flush;
    } catch (const std::invalid_argument& error) {  // A rejected bar leaves the stream as it was.
      std::cerr << "skipped '" << line << "': " << error.what() << '\n';
    }
  }

  // The whole history at once, as predict_proba takes it.
  const pmbip::Forecast forecast = forecaster.predict(pmbip::History{.price = prices, .volume = volumes});
  std::cout << "final " << forecast.probability << ' ' << pmbip::describe_status(forecast.evidence.status) << '\n';
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::cout.precision(std::numeric_limits<double>::max_digits10);
    follow(argc > 1 ? pmbip::Forecaster::load(argv[1]) : pmbip::Forecaster{pmbip::Model::market()});
  } catch (const std::exception& error) {
    std::cerr << "follow_market: " << error.what() << '\n';
    return 1;
  }
}
