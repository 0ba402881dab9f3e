// What moved the price: attribution, episodes, traders and checks of the model.
#include <bit>

#include "bindings.hpp"
#include "moves/episodes/constants.hpp"
#include "pmbip/attribution.hpp"
#include "pmbip/checks.hpp"
#include "pmbip/episodes.hpp"
#include "pmbip/traders.hpp"

namespace pmbip::bindings {
namespace {

void register_traders(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(TraderSummary, edge, edge_lower, edge_upper, p_informed, p_noise, p_adversarial, z_score,
                       q_value, n_trades, n_events, volume, profit, maker_volume, maker_profit, circular_share,
                       circular_trades);
  PYBIND11_NUMPY_DTYPE(MarketTraders, n_trades, n_traders, volume, informed_share, noise_share, adversarial_share,
                       taker_return, maker_return, circular_share);

  using Codes = Array<std::int32_t>;
  module.def(
      "traders",
      [](const Codes& market, const Array<double>& price, const Array<std::int8_t>& side, const Codes& taker,
         const Codes& maker, const Array<std::int64_t>& time, const Array<double>& size,
         const Array<double>& price_after, const Array<std::int64_t>& event, const Array<double>& outcome,
         const Run& run) {
        const Trades trades{view(market), view(price), view(side),        view(taker), view(maker),
                            view(time),   view(size),  view(price_after), view(event), view(outcome)};
        TraderTables found = run([&](const Execution& execution) { return traders(trades, execution); });
        return py::make_tuple(to_array(std::move(found.traders)), to_array(std::move(found.markets)));
      },
      "market"_a, "price"_a, "side"_a, "taker"_a, "maker"_a, "time"_a, "size"_a, "price_after"_a, "event"_a,
      "outcome"_a, "run"_a);
}

}  // namespace

void register_moves(py::module_& module) {
  register_traders(module);
  PYBIND11_NUMPY_DTYPE(Share, estimate, lower, upper);
  PYBIND11_NUMPY_DTYPE(Attribution, lasting, noise, pressure, n_trades);
  PYBIND11_NUMPY_DTYPE(MoveParts, lasting, noise, pressure, reversal);
  PYBIND11_NUMPY_DTYPE(AttributedMove, market, bar, move, at_the_time, in_hindsight);
  PYBIND11_NUMPY_DTYPE(Episode, market, kind, start, peak, end, price_from, price_peak, price_to, size, volume,
                       relative_volume, money, event_money, sibling, sibling_from, sibling_peak, importance, score,
                       p_value, posterior_peak, posterior_change);
  PYBIND11_NUMPY_DTYPE(Check, observed, expected, p_value, fits);
  PYBIND11_NUMPY_DTYPE(CheckTable, n_periods, checks, rank_counts);

  module.attr("LEAST_TRADES_TO_SCAN") = kLeastTradesToScan;
  module.def("attribute", bound(&attribute));
  module.def("attribute_moves", bound(&attribute_moves));
  py::class_<Listing>(module, "Listing").def(py::init<double, std::size_t>());
  module.def("scan", bound(&scan));
  // For tools/fit_scan.py: each market's top episodes under other constants.
  using Constants = std::array<float, sizeof(detail::ScanConstants) / sizeof(float)>;
  module.def("top_episodes", [](const Constants& values, const Histories& histories) {
    detail::Team team({});
    return to_python(find_episodes(std::bit_cast<detail::ScanConstants>(values), {}, histories.items, 1, team));
  });
  module.def("check_model", [](const Forecaster& forecaster, const Histories& histories, double level, const Run& run) {
    ModelCheck found =
        run([&](const Execution& execution) { return check_model(forecaster, histories.items, level, execution); });
    return py::make_tuple(to_array(std::vector{found.set}), to_array(std::move(found.markets)));
  });
}

}  // namespace pmbip::bindings
