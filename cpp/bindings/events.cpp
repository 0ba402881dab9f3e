#include "pmbip/events.hpp"

#include "bindings.hpp"
#include "pmbip/exclusive.hpp"
#include "pmbip/forecaster.hpp"

namespace pmbip::bindings {

void register_events(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(EventOutcome, event, market, lower, upper, probability, prior, separated, status, value, moment,
                       latest_market, latest_bar);
  PYBIND11_NUMPY_DTYPE(EventSummary, event, market, bar, mean, sd, skew, lower_tail, upper_tail, realised, surprise,
                       pit, crps, entropy, prior_entropy, information_gain, n_contracts, n_unseparated, status);
  py::class_<EventQuery>(module, "EventQuery")
      .def(py::init([](const Array<double>& levels, const Array<double>& values,
                       const std::map<std::int64_t, std::pair<double, double>>& realised) {
        EventQuery query(view(levels));
        query.values.assign(view(values).begin(), view(values).end());
        for (const auto& [event, pair] : realised) query.realised[event] = {pair.first, pair.second};
        return query;
      }));
  module.def("describe_event_status", &describe_event_status);
  module.def("crps", [](const Array<double>& values, const Array<double>& probabilities, double realised) {
    return crps(view(values), view(probabilities), realised);
  });
  module.attr("AFTER_EVENT_TIME") = static_cast<unsigned>(EventDoubt::after_event_time);
  module.attr("CONTRADICTED") = static_cast<unsigned>(Doubt::contradicted);
  module.def("event_distribution", bound(&event_distribution));
  module.def("event_distribution_path", bound(&event_distribution_path));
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
