#include <map>
#include <string>

#include "bindings.hpp"

namespace pmbip::bindings {
namespace {

/// Values, with the bounds [start, stop) of each market.
using Ragged = std::tuple<Array<double>, Array<std::int64_t>, Array<std::int64_t>>;

void attach(Histories& histories, const Ragged& ragged, std::span<const double> History::* field) {
  const auto& [values, starts, stops] = ragged;
  if (starts.size() != std::ssize(histories.items) || stops.size() != starts.size()) {
    throw py::value_error("there must be one start and one stop for each market");
  }
  for (std::size_t market = 0; market < histories.items.size(); ++market) {
    const std::int64_t start = view(starts)[market];
    const std::int64_t stop = view(stops)[market];
    if (start < 0 || start > stop || stop > values.size()) throw py::value_error("offsets lie outside the values");
    histories.items[market].*field = {values.data() + start, values.data() + stop};
  }
  histories.arrays.push_back(values);
}

Histories pack(const Ragged& levels, bool priced, const std::optional<Ragged>& volume,
               const std::optional<Array<double>>& prior) {
  Histories histories{std::vector<History>(static_cast<std::size_t>(std::get<1>(levels).size())), {}};
  attach(histories, levels, priced ? &History::price : &History::log_odds);
  if (volume) attach(histories, *volume, &History::volume);
  if (!prior) return histories;
  if (prior->size() != std::ssize(histories.items)) throw py::value_error("there must be one prior for each market");
  for (std::size_t market = 0; market < histories.items.size(); ++market) {
    histories.items[market].prior = view(*prior)[market];
  }
  return histories;
}

std::map<std::size_t, std::string> faults(const Histories& histories) {
  std::map<std::size_t, std::string> found;
  for (std::size_t market = 0; market < histories.items.size(); ++market) {
    std::string fault = find_fault(histories.items[market]);
    if (!fault.empty()) found.emplace(market, std::move(fault));
  }
  return found;
}

}  // namespace

void register_histories(py::module_& module) {
  py::class_<Histories>(module, "Histories")
      .def(py::init(&pack), "levels"_a, "priced"_a, "volume"_a, "prior"_a)
      .def("__len__", [](const Histories& histories) { return histories.items.size(); })
      .def("faults", &faults, py::call_guard<py::gil_scoped_release>());
  py::class_<Run>(module, "Run").def(py::init<int, py::object>(), "threads"_a, "progress"_a = py::none());
  module.attr("PRICE_BOUND") = kPriceBound;
  module.attr("MAX_PERIODS") = kMaxPeriods;
  module.def("price_to_log_odds", py::vectorize(price_to_log_odds));
  module.def("default_threads", &default_threads);
  module.def("instruction_sets", &instruction_sets);
  module.def("instruction_set", &instruction_set);
}

}  // namespace pmbip::bindings
