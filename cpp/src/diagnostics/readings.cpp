#include "diagnostics/readings.hpp"

#include <cmath>
#include <utility>

#include "fair/markets.hpp"

namespace pmbip::detail {

Readings::Readings(const FairPriceFilter& filter, const History& history)
    : values(history.bars()), bar(history.bars()) {
  if (history.bars() == 0) return;
  FairState state;
  state.start(filter, history);
  first_log_odds = state.reader.first_log_odds;
  start = state.filter;
  std::size_t next = 1;
  const auto write = [this](std::size_t t, std::size_t at, const Reading<float>& reading) {
    values[t] = reading;
    bar[t] = at;
  };
  values.resize(read_bars(state.reader, history, next, history.bars(), history.bars(), write));
  bar.resize(values.size());
  for (Reading<float>& reading : values) reading.log_odds += std::log(std::exchange(reading.odds, 1));
}

}  // namespace pmbip::detail
