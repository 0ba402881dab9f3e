#include "pmbip/events.hpp"

#include "bindings.hpp"
#include "pmbip/exclusive.hpp"
#include "pmbip/forecaster.hpp"

namespace pmbip::bindings {

void register_events(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(EventOutcome, event, market, lower, upper, probability, prior, separated, status);
  PYBIND11_NUMPY_DTYPE(EventSummary, event, market, bar, mean, sd, lower_tail, upper_tail, entropy, prior_entropy,
                       information_gain, n_contracts, n_unseparated, status);
  module.attr("CONTRADICTED") = static_cast<unsigned>(Doubt::contradicted);
  module.def("event_distribution", [](const Forecaster& forecaster, const Histories& histories, const Run& run) {
    return to_array(run([&](const Execution& how) { return event_distribution(forecaster, histories.items, how); }));
  });
  module.def("event_summary", [](const Forecaster& forecaster, const Histories& histories, const Array<double>& levels,
                                 bool path, const Run& run) {
    return unpack(run([&](const Execution& how) {
      return (path ? event_summary_path : event_summary)(forecaster, histories.items, view(levels), how);
    }));
  });

  module.def("implausible_totals", [](const Array<double>& probabilities, const Array<std::int64_t>& events) {
    return implausible_totals(view(probabilities), view(events));
  });
  module.def("normalize_exclusive", [](const Array<double>& probabilities, const Array<std::int64_t>& events) {
    return to_array(normalize_exclusive(view(probabilities), view(events)));
  });
}

}  // namespace pmbip::bindings
