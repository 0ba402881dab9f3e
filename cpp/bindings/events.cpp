#include "pmbip/events.hpp"

#include "bindings.hpp"
#include "pmbip/exclusive.hpp"
#include "pmbip/forecaster.hpp"

namespace pmbip::bindings {
namespace {

/// Results that are changed in place, so they are never converted.
template <class T>
using Results = py::array_t<T, py::array::c_style>;

template <class T>
std::span<T> mutable_view(Results<T>& results) {
  return {results.mutable_data(), static_cast<std::size_t>(results.size())};
}

std::vector<std::span<PathPoint>> by_market(const Histories& histories, Results<PathPoint>& results) {
  std::span<PathPoint> points = mutable_view(results);
  std::vector<std::span<PathPoint>> paths;
  for (const History& history : histories.items) {
    if (history.bars() > points.size()) throw py::value_error("there must be a point for each bar");
    paths.push_back(points.first(history.bars()));
    points = points.subspan(history.bars());
  }
  return paths;
}

py::tuple unpack(JointForecast found) {
  return py::make_tuple(to_array(std::move(found.log_odds)), found.contradicted);
}

py::tuple unpack(EventSummaries found) {
  return py::make_tuple(to_array(std::move(found.rows)), to_array(std::move(found.quantiles)), found.contradicted);
}

Contracts pack_contracts(const Array<std::int64_t>& events, const Array<int>& kinds, const Array<double>& lower,
                         const Array<double>& upper) {
  if (kinds.size() != events.size() || lower.size() != events.size() || upper.size() != events.size()) {
    throw py::value_error("there must be one value for each market");
  }
  Contracts contracts{std::vector<Contract>(events.size())};
  for (std::size_t i = 0; Contract& contract : contracts.items) {
    contract = {events.data()[i], static_cast<EventKind>(kinds.data()[i]), lower.data()[i], upper.data()[i]};
    ++i;
  }
  return contracts;
}

std::map<std::size_t, std::string> contract_faults(const Contracts& contracts) {
  std::map<std::size_t, std::string> found;
  for (std::size_t market = 0; market < contracts.items.size(); ++market) {
    if (std::string fault = find_fault(contracts.items[market]); !fault.empty())
      found.emplace(market, std::move(fault));
  }
  return found;
}

}  // namespace

void register_events(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Clock, first, last, bars);
  PYBIND11_NUMPY_DTYPE(EventOutcome, event, market, lower, upper, probability, prior, separated);
  PYBIND11_NUMPY_DTYPE(EventSummary, event, market, bar, mean, sd, lower_tail, upper_tail, entropy, prior_entropy,
                       information_gain, n_contracts, n_unseparated);
  module.attr("MAX_CONTRACTS") = kMaxContracts;
  py::class_<Contracts>(module, "Contracts").def(py::init(&pack_contracts)).def("faults", &contract_faults);
  module.def("clocks_of", [](const Histories& histories) { return to_array(clocks_of(histories.items)); });

  py::class_<Events>(module, "Events")
      .def(py::init([](const Contracts& contracts, const Forecaster* forecaster) {
        if (forecaster == nullptr) return Events(contracts.items);
        return Events(contracts.items, forecaster->siblings.value_or(Siblings{}), forecaster->anchor);
      }))
      .def(
          "read_together",
          [](const Events& events, const Array<Clock>& clocks, Results<Evidence>& results, const Run& run) {
            const auto evidence = mutable_view(results);
            return unpack(run([&](const Execution& how) { return events.read_together(view(clocks), evidence, how); }));
          },
          py::arg(), py::arg().noconvert(), py::arg())
      .def(
          "read_paths_together",
          [](const Events& events, const Histories& histories, Results<PathPoint>& results, const Run& run) {
            const auto paths = by_market(histories, results);
            return unpack(run([&](const Execution& how) { return events.read_together(histories.items, paths, how); }));
          },
          py::arg(), py::arg().noconvert(), py::arg())
      .def("distribution",
           [](const Events& events, const Array<Clock>& clocks, const Array<Evidence>& evidence, const Run& run) {
             auto found =
                 run([&](const Execution& how) { return events.distribution(view(clocks), view(evidence), how); });
             return py::make_tuple(to_array(std::move(found.outcomes)), found.contradicted);
           })
      .def("summary",
           [](const Events& events, const Array<Clock>& clocks, const Array<Evidence>& evidence,
              const Array<double>& levels, const Run& run) {
             return unpack(run([&](const Execution& how) {
               return events.summary(view(clocks), view(evidence), view(levels), how);
             }));
           })
      .def("path_summary", [](const Events& events, const Histories& histories, Results<PathPoint>& results,
                              const Array<double>& levels, const Run& run) {
        const auto paths = by_market(histories, results);
        return unpack(
            run([&](const Execution& how) { return events.summary(histories.items, paths, view(levels), how); }));
      });

  module.def("implausible_totals", [](const Array<double>& probabilities, const Array<std::int64_t>& events) {
    return implausible_totals(view(probabilities), view(events));
  });
  module.def("normalize_exclusive", [](const Array<double>& probabilities, const Array<std::int64_t>& events) {
    return to_array(normalize_exclusive(view(probabilities), view(events)));
  });
}

}  // namespace pmbip::bindings
