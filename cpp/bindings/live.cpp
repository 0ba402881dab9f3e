#include "pmbip/live.hpp"

#include "bindings.hpp"

namespace pmbip::bindings {
namespace {

using Positions = Array<std::size_t>;

/// The position of each id, or -1. The ids are Arrow's large strings: their bytes, and where each begins.
py::array_t<std::int64_t> find(const LiveMarkets& live, const Array<std::uint8_t>& bytes,
                               const Array<std::int64_t>& offsets) {
  const std::string_view text(reinterpret_cast<const char*>(bytes.data()), view(bytes).size());
  const std::span<const std::int64_t> starts = view(offsets);
  std::vector<std::string_view> ids(starts.size() - 1);
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = text.substr(starts[i], starts[i + 1] - starts[i]);
  std::vector<std::int64_t> positions(ids.size());
  std::ranges::transform(live.find_all(ids), positions.begin(), [](std::optional<std::size_t> found) {
    return found ? static_cast<std::int64_t>(*found) : -1;
  });
  return to_array(std::move(positions));
}

/// Gives the place among `markets` of one with a fault, and the fault; or nothing.
std::optional<std::pair<std::size_t, std::string>> update(LiveMarkets& live, const Positions& markets,
                                                          const Histories& bars, const std::vector<std::string>& ids,
                                                          const std::optional<Array<double>>& priors,
                                                          const std::optional<ContractColumns>& contracts,
                                                          const Run& run) {
  std::vector<NewMarket> added;
  for (const Contract& contract : to_contracts(contracts, ids.size())) {
    added.push_back({ids[added.size()], priors ? std::optional(priors->at(added.size())) : std::nullopt, contract});
  }
  try {
    run([&](const Execution& execution) { live.update(view(markets), bars.items, execution, added); });
  } catch (const InvalidHistory& error) {
    return std::pair(error.market, std::string(error.fault()));
  }
  return std::nullopt;
}

/// For a stream of one market, whose columns come by name.
void update_only(LiveMarkets& live, const py::dict& arrays, const std::map<std::string, double>& times,
                 const Run& run) {
  History bars;
  for (const auto& [name, time] : times) bars.*time_member_for(name) = time;
  std::vector<Column> covariates;
  std::vector<Column> outside;
  for (const auto& [key, array] : arrays) {
    // These are views, so the caller's dictionary must hold the arrays in their final form.
    if (!Array<double>::check_(array)) throw py::type_error("a column must be a contiguous array of float64");
    const auto name = key.cast<std::string_view>();
    const auto values = py::reinterpret_borrow<Array<double>>(array);
    if (const auto member = member_for(name)) {
      bars.*member = view(values);
    } else {
      const bool is_outside = std::ranges::count(live.forecaster().outside, name, &OutsideForecast::name) > 0;
      (is_outside ? outside : covariates).push_back({name, view(values)});
    }
  }
  bars.covariates = covariates;
  bars.outside = outside;
  try {
    run([&](const Execution& execution) { live.update(std::array{std::size_t{0}}, {&bars, 1}, execution); });
  } catch (const InvalidHistory& error) {
    throw std::invalid_argument(std::string(error.fault()));
  }
}

}  // namespace

void register_live(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(LiveQuote, price, bid, ask);
  py::class_<LiveMarkets>(module, "LiveMarkets")
      .def(py::init<Forecaster>())
      .def("add", [](LiveMarkets& live, const std::string& id, std::optional<double> prior) { live.add(id, prior); })
      .def("set_anchor", [](LiveMarkets& live, const Forecaster& from) { live.set_anchor(from.anchor); })
      .def("find", &find)
      .def("remove", [](LiveMarkets& live, const Positions& markets) { live.remove(view(markets)); })
      .def("update", &update)
      .def("update_only", &update_only)
      .def("__len__", &LiveMarkets::size)
      .def_property_readonly("ids", &LiveMarkets::ids)
      .def_property_readonly("events",
                             [](const LiveMarkets& live) {
                               std::vector<std::int64_t> codes;
                               for (const Contract& contract : live.contracts())
                                 codes.push_back(contract.kind == EventKind::none ? -1 : contract.event);
                               return to_array(std::move(codes));
                             })
      .def_property_readonly("forecaster", [](const LiveMarkets& live) { return live.forecaster(); })
      .def_property("notes", &LiveMarkets::notes, &LiveMarkets::set_notes)
      .def("n_bars", py::vectorize([](const LiveMarkets* live, std::size_t market) {
             return static_cast<std::int64_t>(live->n_bars(market));
           }))
      .def("quotes", [](const LiveMarkets& live) { return to_array(live.quotes()); })
      .def("forecasts", bound(&LiveMarkets::forecasts))
      .def("probabilities",
           [](const LiveMarkets& live, std::size_t market) {
             const Forecast found = live.forecast(market);
             return std::pair(found.evidence.posterior, found.probability);
           })
      .def("draws",
           [](const LiveMarkets& live, std::size_t market) { return to_python(std::vector{live.draws(market)}); })
      .def("event_distribution", bound(&LiveMarkets::event_distribution))
      .def("event_summary", bound(&LiveMarkets::event_summary))
      .def("to_bytes", [](const LiveMarkets& live) { return py::bytes(live.to_bytes()); })
      .def_static("from_bytes", &LiveMarkets::from_bytes);
}

}  // namespace pmbip::bindings
