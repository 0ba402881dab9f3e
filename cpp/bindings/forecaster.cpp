#include "pmbip/forecaster.hpp"

#include <string>
#include <variant>

#include "bindings.hpp"

namespace pmbip::bindings {
namespace {

/// Python's `outcome_prior`.
using PriorArgument = std::variant<double, std::string>;
constexpr const char* kFirstPrice = "first_price";

OutcomePrior to_rule(const PriorArgument& prior) {
  if (const auto* probability = std::get_if<double>(&prior)) return {.probability = *probability};
  const auto& name = std::get<std::string>(prior);
  return name == kFirstPrice ? OutcomePrior{} : OutcomePrior{.column = name};
}

PriorArgument outcome_prior(const Forecaster& forecaster) {
  if (forecaster.outcome_prior.probability) return *forecaster.outcome_prior.probability;
  return forecaster.outcome_prior.column.value_or(kFirstPrice);
}

py::object siblings(const Forecaster& forecaster) {
  if (!forecaster.siblings) return py::none();
  const auto [noise_scale, base_noise, tail_noise, early_noise, common_noise] = *forecaster.siblings;
  return py::dict("noise_scale"_a = noise_scale, "base_noise"_a = base_noise, "tail_noise"_a = tail_noise,
                  "early_noise"_a = early_noise, "common_noise"_a = common_noise);
}

Forecaster fit(const Model& model, const Histories& histories, const Array<int>& outcomes,
               const Array<std::int64_t>& events, const Array<double>& weights, int pooling, int anchoring,
               const PriorArgument& prior, const Options& options, const Run& run, const Contracts* contracts) {
  Resolved markets{histories.items, view(outcomes), view(events), view(weights)};
  if (contracts != nullptr) markets.contracts = contracts->items;
  const FitOptions fit_options{static_cast<Pooling>(pooling), static_cast<Anchoring>(anchoring), to_rule(prior),
                               options};
  return run([&](const Execution& execution) { return Forecaster::fit(model, markets, fit_options, execution); });
}

py::tuple predict(const Forecaster& forecaster, const Histories& histories, const Run& run) {
  std::vector<Evidence> evidence;
  std::vector<double> log_odds;
  for (const Forecast& one :
       run([&](const Execution& execution) { return forecaster.predict(histories.items, execution); })) {
    evidence.push_back(one.evidence);
    log_odds.push_back(one.log_odds);
  }
  return py::make_tuple(to_array(std::move(evidence)), to_array(std::move(log_odds)));
}

}  // namespace

void register_forecaster(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(TypeShare, share, share_se, informed, noise, adversarial, drift);
  py::class_<FitSummary>(module, "FitSummary")
      .def_readonly("events", &FitSummary::n_events)
      .def_readonly("converged", &FitSummary::converged)
      .def_readonly("mean_covariance", &FitSummary::mean_covariance)
      .def_readonly("anchor_covariance", &FitSummary::anchor_covariance)
      .def_property_readonly("types", [](const FitSummary& summary) { return to_array(summary.types); });

  py::class_<Forecaster>(module, "Forecaster")
      .def_static("fit", &fit)
      .def_static("from_json", &Forecaster::from_json)
      .def("to_json", &Forecaster::to_json)
      .def(py::pickle([](const Forecaster& forecaster) { return forecaster.to_json(); },
                      [](const std::string& text) { return Forecaster::from_json(text); }))
      .def_property_readonly("model", [](const Forecaster& forecaster) { return forecaster.model; })
      .def_property_readonly("anchor",
                             [](const Forecaster& forecaster) {
                               const auto [intercept, slope, trust] = forecaster.anchor;
                               return py::make_tuple(intercept, slope, trust);
                             })
      .def_property_readonly("siblings", &siblings)
      .def_property_readonly("outcome_prior", &outcome_prior)
      .def_property_readonly("seed", [](const Forecaster& forecaster) { return forecaster.options.seed; })
      .def_readonly("summary", &Forecaster::summary)
      .def_readwrite("notes", &Forecaster::notes)
      .def("with_options",
           [](Forecaster forecaster, const Options& options) {
             forecaster.options = options;
             return forecaster;
           })
      .def("predict", &predict)
      .def("predict_log_odds", [](const Forecaster& forecaster, const Histories& histories, const Run& run) {
        return to_array(
            run([&](const Execution& execution) { return forecaster.predict_log_odds(histories.items, execution); }));
      });

  module.def("forecast",
             py::vectorize([](const Forecaster* forecaster, double posterior_log_odds, double last_log_odds) {
               return sigmoid(forecaster->anchor(posterior_log_odds, last_log_odds));
             }));
  module.attr("MAX_SAVED_BYTES") = kMaxSavedBytes;
}

}  // namespace pmbip::bindings
