// The filter over one market in double precision, for diagnostics that need its forecast of each reading.
#pragma once

#include "fair/markets.hpp"

namespace pmbip::detail {

struct TracedStep {
  std::size_t bar;
  const Reading<double>& reading;
  const FilterState<double>& before;
  const Prediction<double>& forecast;
  const Update<double>& update;
  const FilterState<double>& after;
};

/// Calls use(step) for each reading after the first. Expects a history without a fault.
template <class Use>
void for_each_step(const FairPriceFilter& venue, const History& history, const Use& use) {
  const FilterSettings<double> settings = settings_of(venue);
  FairState first;
  first.start(venue, history);
  BarReader reader = first.reader;
  FilterState<double> state = convert_record<double>(first.filter);
  Reading<double> reading{};
  const auto keep = [&](std::size_t /*count*/, std::size_t /*bar*/, const Reading<float>& read) {
    reading = convert_record<double>(read);
  };
  for (std::size_t next = 1; read_bars(reader, history, next, history.bars(), 1, keep) > 0;) {
    const FilterState<double> before = state;
    const Prediction<double> forecast = predict(settings, before, reading);
    const Update<double> found = update(settings, state, reading);
    use(TracedStep{next - 1, reading, before, forecast, found, state});
  }
}

}  // namespace pmbip::detail
