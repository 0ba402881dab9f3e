// The forecast of a later price.
#include "bindings.hpp"
#include "pmbip/live.hpp"
#include "pmbip/price_forecast.hpp"
#include "prices/learn.hpp"

namespace pmbip::bindings {
namespace {

/// What Python asks: the horizons and their unit, the quantiles' levels, and none or a price for each row.
using Question = std::tuple<Array<double>, int, Array<double>, Array<double>>;

/// Gives the fields of each PriceForecast and its table, flat; or the position of a market with a fault, and the fault.
template <class Forecasts>
py::tuple answer(const Question& question, const Run& run, const Forecasts& forecasts_for) {
  const auto& [values, unit, levels, prices] = question;
  std::vector<Horizon> when;
  for (const double value : view(values)) when.push_back({value, static_cast<Horizon::Unit>(unit)});
  try {
    const auto found = run([&](const Execution& execution) { return forecasts_for(when, execution); });
    auto table = run([&found, asked = view(levels), limits = view(prices)](const Execution& execution) {
      return price_table(found, asked, limits, execution);
    });
    return py::make_tuple(to_array(std::move(table.rows)), to_array(std::move(table.quantiles)));
  } catch (const InvalidHistory& error) {
    return py::make_tuple(error.market, std::string(error.fault()));
  }
}

}  // namespace

void register_prices(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(PriceRow, time, last_price, fair_price, mean, sd, p_unchanged, p_above, status);
  module.def("price_forecast",
             [](const Forecaster& forecaster, const Histories& histories, const Question& question, const Run& run) {
               return answer(question, run, [&](std::span<const Horizon> when, const Execution& execution) {
                 return price_forecast(forecaster, histories.items, when, execution);
               });
             });
  module.def("live_price_forecast",
             [](const LiveMarkets& live, const Array<std::size_t>& markets, const Question& question, const Run& run) {
               return answer(question, run, [&](std::span<const Horizon> when, const Execution& execution) {
                 return live.price_forecast(view(markets), when, execution);
               });
             });
  // For tools/fit_price_forecast.py: coefficients for all venues, and a pipeline that uses them.
  module.def("learn_price_terms",
             [](const std::vector<const Histories*>& sets, const Array<double>& weights, const PriceTerms& start) {
               std::vector<History> histories;
               for (const Histories* set : sets)
                 histories.insert(histories.end(), set->items.begin(), set->items.end());
               detail::Team team({});
               const detail::PriceLearning learning{
                   .examples = 200'000, .prior_examples = 30, .for_one_venue = false, .most_steps = 300};
               return learn_price_terms({}, histories, view(weights), team, learning, start);
             });
  module.def("with_price_terms", [](Forecaster forecaster, PriceTerms terms) {
    forecaster.price_terms = std::move(terms);
    return forecaster;
  });
}

}  // namespace pmbip::bindings
