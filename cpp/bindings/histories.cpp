#include <map>
#include <string>

#include "bindings.hpp"

namespace pmbip::bindings {
namespace {

/// Values, with the bounds [start, stop) of each market.
using Ragged = std::tuple<Array<double>, Array<std::int64_t>, Array<std::int64_t>>;

/// Calls use(market, its values) for each market.
template <class Use>
void attach(Histories& histories, const Ragged& ragged, const Use& use) {
  const auto& [values, starts, stops] = ragged;
  if (starts.size() != std::ssize(histories.items) || stops.size() != starts.size()) {
    throw py::value_error("there must be one start and one stop for each market");
  }
  for (std::size_t market = 0; market < histories.items.size(); ++market) {
    const std::int64_t start = view(starts)[market];
    const std::int64_t stop = view(stops)[market];
    if (start < 0 || start > stop || stop > values.size()) throw py::value_error("offsets lie outside the values");
    use(market, std::span(values.data() + start, values.data() + stop));
  }
  histories.arrays.push_back(values);
}

void set_each(Histories& histories, const std::optional<Array<double>>& values,
              std::optional<double> History::* member) {
  if (!values) return;
  if (values->size() != std::ssize(histories.items)) throw py::value_error("there must be one value for each market");
  for (std::size_t market = 0; market < histories.items.size(); ++market)
    histories.items[market].*member = view(*values)[market];
}

Histories pack(std::size_t count, const std::map<std::string, Ragged>& lists, const std::optional<Array<double>>& prior,
               const std::optional<Array<double>>& close_time) {
  Histories histories{std::vector<History>(count), {}};
  for (const auto& [name, ragged] : lists) {
    if (const auto member = member_for(name)) {
      attach(histories, ragged, [&](std::size_t market, auto values) { histories.items[market].*member = values; });
    } else {
      histories.covariates.push_back({name});
    }
  }
  const std::size_t width = histories.covariates.size();
  histories.columns.resize(count * width);
  for (std::size_t j = 0; j < width; ++j) {
    const std::string& name = histories.covariates[j].name;
    attach(histories, lists.at(name), [&](std::size_t market, auto values) {
      histories.columns[market * width + j] = {name, values};
      histories.items[market].covariates = std::span(histories.columns).subspan(market * width, width);
    });
  }
  set_each(histories, prior, &History::prior);
  set_each(histories, close_time, &History::close_time);
  return histories;
}

std::map<std::size_t, std::string> faults(const Histories& histories) {
  std::map<std::size_t, std::string> found;
  for (std::size_t market = 0; market < histories.items.size(); ++market) {
    std::string fault = find_fault(histories.items[market], histories.covariates);
    if (!fault.empty()) found.emplace(market, std::move(fault));
  }
  return found;
}

}  // namespace

std::span<const double> History::* member_for(std::string_view name) {
  static const std::map<std::string_view, std::span<const double> History::*> members{
      {"price", &History::price}, {"log_odds", &History::log_odds}, {"volume", &History::volume},
      {"bid", &History::bid},     {"ask", &History::ask},           {"time", &History::time}};
  const auto found = members.find(name);
  return found == members.end() ? nullptr : found->second;
}

void register_histories(py::module_& module) {
  py::class_<Histories>(module, "Histories")
      .def(py::init(&pack), "count"_a, "lists"_a, "prior"_a, "close_time"_a)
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
