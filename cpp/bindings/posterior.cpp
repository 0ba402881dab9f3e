#include "pmbip/posterior.hpp"

#include "bindings.hpp"

namespace pmbip::bindings {
namespace {

/// For each market, its evidence and (theta, weights) under each outcome.
py::tuple draws(const Model& model, const Histories& histories, std::size_t count, const Options& options,
                const Run& run) {
  std::vector<Evidence> evidence;
  py::list samples;
  for (Posterior& posterior : run([&](const Execution& execution) {
         return posterior_draws(model, histories.items, count, options, execution);
       })) {
    evidence.push_back(posterior.evidence);
    for (ParameterDraws& given : posterior.given)
      samples.append(py::make_tuple(to_array(std::move(given.theta)), to_array(std::move(given.weights))));
  }
  return py::make_tuple(to_array(std::move(evidence)), samples);
}

py::array_t<PathPoint> path(const Model& model, const Histories& histories, const Options& options, const Run& run) {
  return to_array(run([&](const Execution& execution) {
    std::vector<PathPoint> points;
    for (const auto& one : posterior_path(model, histories.items, options, execution))
      points.insert(points.end(), one.begin(), one.end());
    return points;
  }));
}

py::tuple types(const Model& model, const Histories& histories, const Array<int>& outcomes, const Options& options,
                const Run& run) {
  std::vector<Evidence> evidence;
  std::vector<std::int64_t> bars;
  std::vector<double> probability;
  for (const TypeProbabilities& one : run([&](const Execution& execution) {
         return type_probabilities(model, histories.items, view(outcomes), options, execution);
       })) {
    evidence.push_back(one.evidence);
    bars.insert(bars.end(), one.bar.begin(), one.bar.end());
    probability.insert(probability.end(), one.probability.begin(), one.probability.end());
  }
  return py::make_tuple(to_array(std::move(evidence)), to_array(std::move(bars)), to_array(std::move(probability)));
}

}  // namespace

void register_posterior(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(ParameterSummary, mean, sd, lower, median, upper);
  PYBIND11_NUMPY_DTYPE(PathPoint, price, log_odds, posterior, posterior_log_odds, log_bf, log_bf_se, information_gain);

  module.attr("MAX_KEPT_DRAWS") = kMaxKeptDraws;
  module.def("posterior_draws", &draws);
  module.def("summarise", [](const Array<double>& theta, const Array<double>& weights, double level) {
    return to_array(Run{}([&](const Execution&) { return summarise(view(theta), view(weights), level); }));
  });
  module.def("posterior_path", &path);
  module.def("type_probabilities", &types);
}

}  // namespace pmbip::bindings
