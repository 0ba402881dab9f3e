#include <map>
#include <string>

#include "bindings.hpp"
#include "data/clock.hpp"
#include "data/readings.hpp"

namespace pmbip::bindings {
namespace {

/// Values, with the bounds [start, stop) of each market.
using Ragged = std::tuple<Array<double>, Array<std::int64_t>, Array<std::int64_t>>;
using Lists = std::map<std::string, Ragged>;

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

/// Gives each market a named column for each of the lists. `storage` keeps them, market by market.
void attach_columns(Histories& histories, const Lists& lists, std::vector<Column>& storage,
                    std::span<const Column> History::* member) {
  const std::size_t width = lists.size();
  storage.resize(histories.items.size() * width);
  for (std::size_t j = 0; const auto& list : lists) {
    const std::string& name = histories.names.emplace_back(list.first);
    attach(histories, list.second, [&](std::size_t market, auto values) {
      storage[market * width + j] = {name, values};
      histories.items[market].*member = std::span(storage).subspan(market * width, width);
    });
    ++j;
  }
}

void set_each(Histories& histories, const std::optional<Array<double>>& values,
              std::optional<double> History::* member) {
  if (!values) return;
  if (values->size() != std::ssize(histories.items)) throw py::value_error("there must be one value for each market");
  for (std::size_t market = 0; market < histories.items.size(); ++market)
    histories.items[market].*member = view(*values)[market];
}

Histories pack(std::size_t count, const Lists& lists, const std::optional<Array<double>>& prior,
               const NamedArrays& times, const std::optional<ContractColumns>& contracts, const Lists& outside) {
  Histories histories{std::vector<History>(count), {}};
  Lists covariates;
  for (const auto& [name, ragged] : lists) {
    if (const auto member = member_for(name)) {
      attach(histories, ragged, [&](std::size_t market, auto values) { histories.items[market].*member = values; });
    } else {
      histories.covariates.push_back({name});
      covariates.emplace(name, ragged);
    }
  }
  attach_columns(histories, covariates, histories.columns, &History::covariates);
  attach_columns(histories, outside, histories.outside, &History::outside);
  set_each(histories, prior, &History::prior);
  for (const auto& [name, values] : times) set_each(histories, values, time_member_for(name));
  if (contracts) {
    for (std::size_t market = 0; const Contract& contract : to_contracts(contracts, count))
      histories.items[market++].contract = contract;
  }
  return histories;
}

}  // namespace

std::span<const double> History::* member_for(std::string_view name) {
  static const std::map<std::string_view, std::span<const double> History::*> members{
      {"price", &History::price},       {"log_odds", &History::log_odds}, {"volume", &History::volume},
      {"bid", &History::bid},           {"ask", &History::ask},           {"time", &History::time},
      {"bid_size", &History::bid_size}, {"ask_size", &History::ask_size}};
  const auto found = members.find(name);
  return found == members.end() ? nullptr : found->second;
}

std::optional<double> History::* time_member_for(std::string_view name) {
  static const std::map<std::string_view, std::optional<double> History::*> members{
      {"close_time", &History::close_time},
      {"event_time", &History::event_time},
      {"withdrawn_time", &History::withdrawn_time}};
  return members.at(name);
}

std::vector<Contract> to_contracts(const std::optional<ContractColumns>& columns, std::size_t count) {
  std::vector<Contract> contracts(count);
  if (!columns) return contracts;
  const auto& [events, kinds, lower, upper, step, dated] = *columns;
  for (std::size_t i = 0; i < count; ++i)
    contracts[i] = {events.at(i), static_cast<EventKind>(kinds.at(i)), lower.at(i), upper.at(i), dated, step.at(i)};
  return contracts;
}

void register_histories(py::module_& module) {
  py::class_<Histories>(module, "Histories")
      .def(py::init(&pack), "count"_a, "lists"_a, "prior"_a, "times"_a, "contracts"_a = py::none(),
           "outside"_a = Lists())
      .def("__len__", [](const Histories& histories) { return histories.items.size(); })
      .def("bar_times",
           [](const Histories& histories) {
             std::vector<std::vector<double>> times;
             std::vector<std::uint8_t> is_timed;
             for (const History& history : histories.items) {
               times.push_back(detail::bar_times(history, is_timed.emplace_back(detail::has_times(history)) != 0));
             }
             return py::make_tuple(to_array(flatten(times)), to_array(std::move(is_timed)));
           })
      .def(
          "faults", [](const Histories& histories) { return find_faults(histories.items, histories.covariates); },
          py::call_guard<py::gil_scoped_release>());
  py::class_<Run>(module, "Run").def(py::init<int, py::object>(), "threads"_a, "progress"_a = py::none());
  module.attr("PRICE_BOUND") = kPriceBound;
  module.attr("MAX_PERIODS") = kMaxPeriods;
  module.def("price_to_log_odds", py::vectorize(price_to_log_odds));
  module.def("is_trade", py::vectorize(detail::is_trade));
  module.def("quote_passes",
             [](const Histories& histories) { return to_array(detail::quote_passes(histories.items)); });
  module.def("default_threads", &default_threads);
  module.def("instruction_sets", &instruction_sets);
  module.def("instruction_set", &instruction_set);
}

}  // namespace pmbip::bindings
