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
  module.def("event_distribution", bound(&event_distribution));
  module.def("event_summary", bound(&event_summary));
  module.def("event_summary_path", bound(&event_summary_path));
  module.def("implausible_totals", [](const Array<double>& probabilities, const Array<std::int64_t>& events) {
    return implausible_totals(view(probabilities), view(events));
  });
  module.def("normalize_exclusive", [](const Array<double>& probabilities, const Array<std::int64_t>& events) {
    return to_array(normalize_exclusive(view(probabilities), view(events)));
  });
}

}  // namespace pmbip::bindings
