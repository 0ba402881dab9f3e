#include "pmbip/posterior.hpp"

#include "bindings.hpp"
#include "pmbip/compare.hpp"

namespace pmbip::bindings {

py::tuple to_python(std::vector<PosteriorDraws> posteriors) {
  std::vector<Evidence> evidence;
  py::list samples;
  for (PosteriorDraws& posterior : posteriors) {
    evidence.push_back(posterior.evidence);
    for (ParameterDraws& given : posterior.given)
      samples.append(
          py::make_tuple(to_array(std::move(given.points)), to_array(std::move(given.weights)), given.dependence));
  }
  return py::make_tuple(to_array(std::move(evidence)), samples);
}

namespace {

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

py::list compare(const std::vector<Model>& models, const Histories& histories, const Array<int>& outcomes,
                 const Array<std::int64_t>& events, const Options& options, const Run& run) {
  const ComparisonSet markets{histories.items, view(outcomes), view(events)};
  py::list rows;
  for (ModelScore& score :
       run([&](const Execution& execution) { return compare_models(models, markets, options, execution); })) {
    rows.append(py::dict("rank"_a = score.rank, "log_evidence"_a = score.log_evidence,
                         "monte_carlo_se"_a = score.monte_carlo_se, "difference"_a = score.difference,
                         "difference_se"_a = score.difference_se, "log_loss"_a = score.log_loss,
                         "n_doubtful"_a = score.n_doubtful, "by_market"_a = to_array(std::move(score.by_market))));
  }
  return rows;
}

}  // namespace

void register_posterior(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(ParameterSummary, mean, sd, lower, median, upper);
  PYBIND11_NUMPY_DTYPE(PathPoint, price, log_odds, posterior, posterior_log_odds, log_bf, log_bf_se, information_gain,
                       fair_price, fair_lower, fair_upper, fair_variance, status, probability);

  module.attr("MAX_KEPT_DRAWS") = kMaxKeptDraws;
  module.def("posterior_draws", bound(&posterior_draws));
  module.def("summarize", [](const Array<double>& theta, const Array<double>& weights, double level) {
    return to_array(Run{}([&](const Execution&) { return summarize(view(theta), view(weights), level); }));
  });
  module.def("type_probabilities", &types);
  module.def("compare_models", &compare);
}

}  // namespace pmbip::bindings
