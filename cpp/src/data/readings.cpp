#include "data/readings.hpp"

namespace pmbip::detail {

std::vector<double> quote_passes(std::span<const History> histories) {
  const FairPriceFilter venue;
  std::vector<double> passes;
  for (const History& history : histories) {
    BarReader reader;
    reader.start(venue, history);
    passes.push_back(0);
    for (std::size_t bar = 1; bar < history.bars(); passes.push_back(reader.watch.passes))
      reader.skip(venue, history, bar);
  }
  return passes;
}

}  // namespace pmbip::detail
