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

template <class T>
const T* each(const Array<T>& values, std::size_t count) {
  if (view(values).size() != count) throw py::value_error("there must be one value for each market");
  return values.data();
}

/// A list column whose bounds have been checked.
struct CheckedLists {
  const double* values;
  const std::int64_t *starts, *stops;

  CheckedLists(const Ragged& ragged, std::size_t count, Histories& owner)
      : values(get<0>(ragged).data()), starts(each(get<1>(ragged), count)), stops(each(get<2>(ragged), count)) {
    const Array<double>& all = get<0>(ragged);
    for (std::int64_t size = all.size(); count-- > 0;) {
      if (starts[count] < 0 || starts[count] > stops[count] || stops[count] > size)
        throw py::value_error("offsets lie outside the values");
    }
    owner.arrays.push_back(all);
  }

  std::span<const double> operator[](std::size_t market) const {
    return {values + starts[market], values + stops[market]};
  }
};

/// A named column for each market and each of the lists, market by market.
std::vector<Column> named_columns(const Lists& lists, std::size_t count, Histories& owner) {
  std::vector<Column> columns(count * lists.size());
  for (std::size_t j = 0; const auto& [given_name, ragged] : lists) {
    const std::string& name = owner.names.emplace_back(given_name);
    const CheckedLists values(ragged, count, owner);
    for (std::size_t market = 0; market < count; ++market) columns[market * lists.size() + j] = {name, values[market]};
    ++j;
  }
  return columns;
}

/// A large batch is larger than the cache, so each History is written once, whole.
Histories pack(std::size_t count, const Lists& lists, const std::optional<Array<double>>& prior,
               const NamedArrays& times, const std::optional<ContractColumns>& contracts, const Lists& outside) {
  Histories histories;
  Lists covariates;
  std::vector<std::pair<std::span<const double> History::*, CheckedLists>> by_bar;
  for (const auto& [name, ragged] : lists) {
    if (const auto member = member_for(name)) {
      by_bar.emplace_back(member, CheckedLists(ragged, count, histories));
    } else {
      histories.covariates.push_back({name});
      covariates.emplace(name, ragged);
    }
  }
  histories.columns = named_columns(covariates, count, histories);
  histories.outside = named_columns(outside, count, histories);
  std::vector<std::pair<std::optional<double> History::*, const double*>> by_market;
  if (prior) by_market.emplace_back(&History::prior, each(*prior, count));
  for (const auto& [name, values] : times) by_market.emplace_back(time_member_for(name), each(values, count));
  const std::vector<Contract> terms = to_contracts(contracts, contracts ? count : 0);

  histories.items.reserve(count);
  for (std::size_t market = 0; market < count; ++market) {
    History& history = histories.items.emplace_back();
    for (const auto& [member, values] : by_bar) history.*member = values[market];
    for (const auto& [member, values] : by_market) history.*member = values[market];
    history.covariates = std::span(histories.columns).subspan(market * covariates.size(), covariates.size());
    history.outside = std::span(histories.outside).subspan(market * outside.size(), outside.size());
    if (contracts) history.contract = terms[market];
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
  const std::int64_t* const event = each(events, count);
  const int* const kind = each(kinds, count);
  const std::array bounds{each(lower, count), each(upper, count), each(step, count)};
  for (std::size_t i = 0; i < count; ++i)
    contracts[i] = {event[i], static_cast<EventKind>(kind[i]), bounds[0][i], bounds[1][i], dated, bounds[2][i]};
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
