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
  const Readings readings(venue, history);
  FilterState<double> state = convert_record<double>(readings.start.filter);
  for (std::size_t t = 0; t < readings.size(); ++t) {
    const Reading<double> reading = convert_record<double>(readings.values[t]);
    const FilterState<double> before = state;
    const Prediction<double> forecast = predict(settings, before, reading);
    const Update<double> found = update(settings, state, reading);
    use(TracedStep{readings.bar[t], reading, before, forecast, found, state});
  }
}

}  // namespace pmbip::detail
