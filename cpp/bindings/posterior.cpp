#include "pmbip/posterior.hpp"

#include "bindings.hpp"
#include "pmbip/compare.hpp"
#include "pmbip/online.hpp"

namespace pmbip::bindings {
namespace {

/// The evidence of each market, and its (points, weights, dependence) under each outcome.
py::tuple unpack(std::vector<PosteriorDraws> posteriors) {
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

py::tuple draws(const Model& model, const Histories& histories, std::size_t n_draws, const Options& options,
                const Run& run) {
  return unpack(run([&](const Execution& execution) {
    return posterior_draws(model, histories.items, n_draws, options, execution);
  }));
}

py::array_t<PathPoint> path(const Model& model, const Histories& histories, const Options& options, const Run& run) {
  return to_array(run([&](const Execution& execution) {
    std::size_t bars = 0;
    for (const History& history : histories.items) bars += history.bars();
    std::vector<PathPoint> points;
    points.reserve(bars);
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

void update(OnlinePosterior& stream, const py::dict& arrays, std::optional<double> close_time, const Run& run) {
  History bars{.close_time = close_time};
  std::vector<Column> covariates;
  for (const auto& [key, array] : arrays) {
    // These are views, so the caller's dictionary must hold the arrays in their final form.
    if (!Array<double>::check_(array)) throw py::type_error("a column must be a contiguous array of float64");
    const auto name = key.cast<std::string_view>();
    const auto values = py::reinterpret_borrow<Array<double>>(array);
    if (const auto member = member_for(name)) {
      bars.*member = view(values);
    } else {
      covariates.push_back({name, view(values)});
    }
  }
  bars.covariates = covariates;
  run([&](const Execution& execution) { stream.update(bars, execution); });
}

void register_stream(py::module_& module) {
  py::class_<OnlinePosterior>(module, "OnlinePosterior")
      .def(py::init<const Model&, const Options&, std::optional<double>>())
      .def("update", &update)
      .def_property_readonly("n_bars", &OnlinePosterior::n_bars)
      .def_property_readonly("posterior_log_odds", &OnlinePosterior::posterior_log_odds)
      .def_property_readonly("last_log_odds", &OnlinePosterior::last_log_odds)
      .def("evidence", [](const OnlinePosterior& stream) { return to_array(std::vector{stream.evidence()}); })
      .def("draws", [](const OnlinePosterior& stream) { return unpack({stream.draws()}); })
      .def("to_bytes", [](const OnlinePosterior& stream) { return py::bytes(stream.to_bytes()); })
      .def_static("from_bytes", &OnlinePosterior::from_bytes);
}

}  // namespace

void register_posterior(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(ParameterSummary, mean, sd, lower, median, upper);
  PYBIND11_NUMPY_DTYPE(PathPoint, price, log_odds, posterior, posterior_log_odds, log_bf, log_bf_se, information_gain,
                       fair_price, fair_lower, fair_upper, fair_variance, status);

  module.attr("MAX_KEPT_DRAWS") = kMaxKeptDraws;
  module.def("posterior_draws", &draws);
  module.def("summarize", [](const Array<double>& theta, const Array<double>& weights, double level) {
    return to_array(Run{}([&](const Execution&) { return summarize(view(theta), view(weights), level); }));
  });
  module.def("posterior_path", &path);
  module.def("type_probabilities", &types);
  module.def("compare_models", &compare);
  register_stream(module);
}

}  // namespace pmbip::bindings
