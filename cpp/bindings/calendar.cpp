#include "data/calendar.hpp"

#include "bindings.hpp"

namespace pmbip::bindings {

void register_calendar(py::module_& module) {
  using namespace detail;
  using Codes = Array<std::int64_t>;
  PYBIND11_NUMPY_DTYPE(CutPoint, moment, bars, is_open, is_decided);
  PYBIND11_NUMPY_DTYPE(Lifetime, start, last, event, close, clock, is_timed);
  py::class_<Calendar>(module, "Calendar")
      .def(py::init([](const Histories& histories, const Codes& events, bool is_after) {
             return Calendar(histories.items, view(events), is_after ? Phase::after : Phase::before);
           }),
           py::keep_alive<1, 2>())
      .def("lifetimes", [](const Calendar& calendar) { return to_array(calendar.lifetimes()); })
      .def("spread", [](const Calendar& calendar, std::size_t count,
                        const Codes& pools) { return to_python(calendar.spread(count, view(pools))); })
      .def("for_fitting", [](const Calendar& calendar,
                             bool keeps_decided) { return to_python(calendar.for_fitting(true, keeps_decided)); })
      .def("at",
           [](const Calendar& calendar, const Array<double>& moments) { return to_array(calendar.at(view(moments))); });
}

}  // namespace pmbip::bindings
