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

Forecaster fit(const Model& model, const Histories& histories, const Array<int>& outcomes,
               const Array<std::int64_t>& events, const Array<double>& weights, const Array<std::int64_t>& clocks,
               bool keep_decided, int pooling, int anchoring, const PriorArgument& prior, const Options& options,
               const std::vector<std::string>& outside, const Run& run) {
  const Resolved markets{histories.items, view(outcomes), view(events), view(weights), view(clocks), keep_decided};
  const FitOptions fit_options{static_cast<Pooling>(pooling), static_cast<Anchoring>(anchoring), to_rule(prior),
                               options, outside};
  return run([&](const Execution& execution) { return Forecaster::fit(model, markets, fit_options, execution); });
}

}  // namespace

void register_forecaster(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(TypeShare, share, share_se, informed, noise, adversarial, drift);
  PYBIND11_NUMPY_DTYPE(Forecast, probability, log_odds, evidence);
  PYBIND11_NUMPY_DTYPE(SlopeTerm, centre, reach, coefficient);
  py::class_<FitSummary>(module, "FitSummary")
      .def_readonly("markets", &FitSummary::n_markets)
      .def_readonly("events", &FitSummary::n_events)
      .def_readonly("converged", &FitSummary::converged)
      .def_readonly("mean_covariance", &FitSummary::mean_covariance)
      .def_readonly("anchor_covariance", &FitSummary::anchor_covariance)
      .def_property_readonly("types", [](const FitSummary& summary) { return to_array(summary.types); });

  py::class_<OutsideForecast>(module, "OutsideForecast")
      .def_readonly("name", &OutsideForecast::name)
      .def_readonly("weight", &OutsideForecast::weight)
      .def_readonly("weight_se", &OutsideForecast::weight_se)
      .def_readonly("n_events", &OutsideForecast::n_events)
      .def_readonly("fresh_age", &OutsideForecast::fresh_age)
      .def_readonly("old_age", &OutsideForecast::old_age)
      .def_property_readonly("fresh_weight", [](const OutsideForecast& own) { return own.fresh.weight; })
      .def_property_readonly("old_weight", [](const OutsideForecast& own) { return own.old.weight; });

  using OfBatch = std::vector<Forecast> (Forecaster::*)(std::span<const History>, const Execution&) const;
  py::class_<Forecaster>(module, "Forecaster")
      .def(py::init([](const Model& model) { return Forecaster{model}; }))
      .def_static("fit", &fit)
      .def_static("from_json", &Forecaster::from_json)
      .def("to_json", &Forecaster::to_json)
      .def(py::pickle([](const Forecaster& forecaster) { return forecaster.to_json(); },
                      [](const std::string& text) { return Forecaster::from_json(text); }))
      .def_property_readonly("model", [](const Forecaster& forecaster) { return forecaster.model; })
      .def_property_readonly("anchor",
                             [](const Forecaster& forecaster) {
                               const Anchor& anchor = forecaster.anchor;
                               return py::make_tuple(anchor.intercept, anchor.slope, anchor.trust);
                             })
      .def_property_readonly(
          "slope_terms",
          [](const Forecaster& forecaster) {
            return to_array(std::vector(forecaster.anchor.terms.begin(), forecaster.anchor.terms.end()));
          })
      .def_property_readonly("outcome_prior", &outcome_prior)
      .def_property_readonly("seed", [](const Forecaster& forecaster) { return forecaster.options.seed; })
      .def_readonly("outside", &Forecaster::outside)
      .def_readonly("summary", &Forecaster::summary)
      .def_readwrite("notes", &Forecaster::notes)
      .def("with_options",
           [](Forecaster forecaster, const Options& options) {
             forecaster.options = options;
             return forecaster;
           })
      .def("without_prior",
           [](Forecaster forecaster) {
             forecaster.outcome_prior = {};
             return forecaster;
           })
      .def("predict", bound(static_cast<OfBatch>(&Forecaster::predict)))
      .def("calibrate", py::vectorize([](const Forecaster* forecaster, double posterior, double last) {
             return forecaster->anchor(posterior, last);
           }))
      .def("path", bound(&Forecaster::path))
      .def("predict_log_odds", bound(&Forecaster::predict_log_odds));
  module.attr("MAX_SAVED_BYTES") = kMaxSavedBytes;
}

}  // namespace pmbip::bindings
