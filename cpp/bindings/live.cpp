#include "pmbip/live.hpp"

#include "bindings.hpp"

namespace pmbip::bindings {
namespace {

using Positions = Array<std::size_t>;

/// Calls get(market) for each of the positions.
template <class Get>
auto for_markets(const Positions& markets, const Get& get) {
  std::vector<decltype(get(0))> values;
  values.reserve(view(markets).size());
  for (const std::size_t market : view(markets)) values.push_back(get(market));
  return to_array(std::move(values));
}

/// Gives the position among `markets` of one with a fault, and the fault; or nothing.
std::optional<std::pair<std::size_t, std::string>> update_live(LiveMarkets& live, const Positions& markets,
                                                               const Histories& bars, const Run& run) {
  try {
    run([&](const Execution& execution) { live.update(view(markets), bars.items, execution); });
  } catch (const InvalidHistory& error) {
    return std::pair(error.market, std::string(error.fault()));
  }
  return std::nullopt;
}

}  // namespace

void register_live(py::module_& module) {
  py::class_<LiveMarkets>(module, "LiveMarkets")
      .def(py::init<const Model&, const Options&>())
      .def("add",
           [](LiveMarkets& live, const std::vector<std::string>& ids, const std::optional<Array<double>>& priors) {
             for (std::size_t i = 0; i < ids.size(); ++i) {
               live.add(ids[i], priors ? std::optional(priors->at(i)) : std::nullopt);
             }
           })
      .def("remove", [](LiveMarkets& live, const Positions& markets) { live.remove(view(markets)); })
      .def("update", &update_live)
      .def("__len__", &LiveMarkets::size)
      .def_property_readonly("ids", &LiveMarkets::ids)
      .def_property_readonly("model", [](const LiveMarkets& live) { return live.model(); })
      .def_property("notes", &LiveMarkets::notes, &LiveMarkets::set_notes)
      .def("n_bars",
           [](const LiveMarkets& live, const Positions& markets) {
             return for_markets(markets, [&](std::size_t i) { return static_cast<std::int64_t>(live.n_bars(i)); });
           })
      .def("evidence",
           [](const LiveMarkets& live, const Positions& markets) {
             return for_markets(markets, [&](std::size_t i) { return live.evidence(i); });
           })
      .def("to_bytes", [](const LiveMarkets& live) { return py::bytes(live.to_bytes()); })
      .def_static("from_bytes", &LiveMarkets::from_bytes);
}

}  // namespace pmbip::bindings
