// What moved the price: attribution, episodes and checks of the model.
#include <bit>

#include "bindings.hpp"
#include "moves/episodes/constants.hpp"
#include "pmbip/attribution.hpp"
#include "pmbip/checks.hpp"
#include "pmbip/episodes.hpp"

namespace pmbip::bindings {

void register_moves(py::module_& module) {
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
  module.def("check_model", [](const Model& model, const Histories& histories, double level, const Options& options,
                               const Run& run) {
    ModelCheck found =
        run([&](const Execution& execution) { return check_model(model, histories.items, level, options, execution); });
    return py::make_tuple(to_array(std::vector{found.set}), to_array(std::move(found.markets)));
  });
}

}  // namespace pmbip::bindings
