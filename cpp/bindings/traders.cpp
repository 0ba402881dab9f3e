// Traders' types, from trades.
#include "pmbip/traders.hpp"

#include "bindings.hpp"

namespace pmbip::bindings {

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

}  // namespace pmbip::bindings
