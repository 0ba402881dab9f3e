#include "bindings.hpp"
#include "pmbip/infer.hpp"

namespace pmbip::bindings {

void register_inference(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Evidence, posterior, posterior_log_odds, prior, prior_log_odds, last_price, last_log_odds,
                       fair_price, fair_lower, fair_upper, fair_variance, log_bf, log_bf_se, log_m1, log_m0, log_m1_se,
                       log_m0_se, information_gain, pareto_k, effective_size, elbo1, elbo0, evaluations, n_periods,
                       status);

  py::class_<Options>(module, "Options")
      .def(py::init([](std::string_view method, double tol, std::size_t max_draws, std::size_t n_particles,
                       std::uint64_t seed, std::string_view on_error) {
             const Options options{parse_method(method), tol,  max_draws,
                                   n_particles,          seed, on_error == "status" ? OnError::status : OnError::raise};
             validate(options);
             return options;
           }),
           "method"_a, "tol"_a, "max_draws"_a, "n_particles"_a, "seed"_a, "on_error"_a);

  module.def("describe_status", &describe_status);
  module.def("log_likelihood", [](const Model& model, const Histories& histories, const Array<double>& thetas,
                                  const Array<int>& outcomes, bool single, const Run& run) {
    return to_array(run([&](const Execution& execution) {
      return log_likelihood(model, histories.items, view(thetas), view(outcomes),
                            single ? Precision::single : Precision::full, execution);
    }));
  });
}

}  // namespace pmbip::bindings
