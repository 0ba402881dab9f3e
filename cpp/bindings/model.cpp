#include "pmbip/model.hpp"

#include "bindings.hpp"
#include "pmbip/simulate.hpp"

namespace pmbip::bindings {
namespace {

py::array_t<double> log_density(const Model& model, const Array<double>& moves, const Array<double>& volumes,
                                const Array<double>& thetas, int outcome, const NamedArrays& covariates) {
  const std::vector<Period> periods = prepare_moves(model.spec().preparation, view(moves), view(volumes),
                                                    to_columns(covariates), model.spec().covariates);
  const std::size_t rows = model.parameter_names().size();
  std::vector<double> values;
  {
    const py::gil_scoped_release released;
    for (std::size_t first = 0; first + rows <= view(thetas).size(); first += rows) {
      const std::vector<double> densities = model.log_density(periods, view(thetas).subspan(first, rows), outcome);
      values.insert(values.end(), densities.begin(), densities.end());
    }
  }
  return to_array(std::move(values));
}

py::array_t<double> simulate_paths(const Model& model, const Array<double>& volume, const Array<std::int64_t>& offsets,
                                   const Array<int>& outcome, const Array<double>& first_log_odds,
                                   const Array<double>& theta, const NamedArrays& covariates, std::uint64_t seed,
                                   const Run& run) {
  const std::vector<Column> columns = to_columns(covariates);
  const Design design{view(volume), view(offsets), view(outcome), view(first_log_odds), view(theta), columns};
  return to_array(run([&](const Execution& execution) { return simulate(model, design, seed, execution); }));
}

}  // namespace

void register_model(py::module_& module) {
  py::class_<Model>(module, "Model")
      .def_static("paper", &Model::paper)
      .def_static("market", &Model::market)
      .def_static("from_json", &Model::from_json)
      .def("to_json", &Model::to_json)
      .def_property_readonly("parameter_names", &Model::parameter_names)
      .def_property_readonly("latent_names", &Model::latent_names)
      .def_property_readonly("dimension", &Model::dimension)
      .def("parameters_at", [](const Model& model, const Array<double>& points,
                               std::size_t count) { return to_array(model.parameters_at(view(points), count)); })
      .def("log_density", &log_density);
  module.def("filter_parameters", [] {
    constexpr std::array kLearners{"none", "grid", "bars", "siblings"};
    py::list rows;
    for (const FilterParameter& parameter : kFilterParameters) {
      rows.append(py::make_tuple(parameter.name, FairPriceFilter{}.*parameter.member, parameter.meaning,
                                 kLearners.at(static_cast<std::size_t>(parameter.learner)), parameter.learnable.least,
                                 parameter.learnable.greatest));
    }
    return rows;
  });
  module.def("paper_theta", &paper_theta);
  module.def("simulate", &simulate_paths);
}

}  // namespace pmbip::bindings
