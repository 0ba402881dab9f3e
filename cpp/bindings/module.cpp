#include <pybind11/pybind11.h>

namespace pmbip::bindings {

void register_histories(pybind11::module_& module);
void register_calendar(pybind11::module_& module);
void register_model(pybind11::module_& module);
void register_inference(pybind11::module_& module);
void register_posterior(pybind11::module_& module);
void register_prices(pybind11::module_& module);
void register_live(pybind11::module_& module);
void register_forecaster(pybind11::module_& module);
void register_events(pybind11::module_& module);
void register_diagnostics(pybind11::module_& module);
void register_moves(pybind11::module_& module);

}  // namespace pmbip::bindings

PYBIND11_MODULE(_core, module) {
  using namespace pmbip::bindings;
  register_histories(module);
  register_calendar(module);
  register_model(module);
  register_inference(module);
  register_posterior(module);
  register_live(module);
  register_forecaster(module);
  register_prices(module);
  register_events(module);
  register_diagnostics(module);
  register_moves(module);
}
