// Format 3: its name, the forecaster's JSON and the notes; the count of columns; each column's name and its value for
// every market; then each market's id, contract and particles. A column that a file lacks has its value in a new
// market, so the state can grow within this format. Format 2 had the model in place of the forecaster, 40 columns, and
// no contracts.
#include "pipeline/live/saved.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <nlohmann/json.hpp>
#include <utility>

#include "data/bar_faults.hpp"
#include "data/groups.hpp"
#include "paper/model/fields.hpp"
#include "pipeline/live/saved_particles.hpp"

namespace pmbip::detail {
namespace {

constexpr std::string_view kFormat = "pmbip stream 3";
constexpr std::uint64_t kColumnsOfFormat2 = 40;

/// The values that bars can lead to. Sums and products of numbers within these stay finite.
struct Bounds {
  double lowest, highest;
  bool may_be_unknown = false;

  [[nodiscard]] bool hold(double value) const {
    return (value >= lowest && value <= highest) || (may_be_unknown && std::isnan(value));
  }
};
constexpr Bounds kLogOdds{-4 * kMaxLogOdds, 4 * kMaxLogOdds};
constexpr Bounds kSigned{-1e30, 1e30};
constexpr Bounds kSize{0, 1e30};
constexpr Bounds kShare{0, 1};
constexpr Bounds kTime{-1e300, 1e300, true};
constexpr Bounds kCount{0, kMaxPeriods + 1};

const std::vector<std::string>& covariance_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> found;
    for_each_pair([&](std::size_t i, std::size_t j) {
      found.push_back(i == j ? concatenate(kComponentNames[i], "_variance")
                             : concatenate(kComponentNames[j], "_with_", kComponentNames[i]));
    });
    return found;
  }();
  return names;
}

/// For an Activity's sums, sum by sum, and then its grids.
const std::vector<std::string>& activity_names() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> found;
    for (const std::string_view sum : Activity::kSumNames) {
      for (const char* memory : {"short", "medium", "long", "longest"}) found.push_back(concatenate(memory, "_", sum));
    }
    for (const double grid : Activity::kGrids) found.push_back(concatenate("on_grid_", grid));
    return found;
  }();
  return names;
}

/// Calls use(name, member, bounds) for each number of a MarketState.
template <class Use>
void for_each_number(MarketState& state, const Use& use) {
  // Binding every member by name makes this fail to compile once a struct gains one that is not saved.
  auto& [fair_state, preparer, schedule, prior, last_price, last_log_odds, last_bar, periods, moves, log_likelihood,
         activity] = state;
  auto& [reader, filter, log_density, readings] = fair_state;
  auto& [bars, first, per_first_odds, odds, log_odds, first_time, time, idle_time, idle_bars, bars_since_trade,
         still_bars, print, watch, bid, ask] = reader;
  auto& [quoted_bid, quoted_ask, imbalance, has_mid] = watch.last;
  auto& [level, previous_move, volatility, volume_total, traded_bars] = preparer;
  use("prior_log_odds", prior, {kLogOdds.lowest, kLogOdds.highest, true});
  use("last_price", last_price, {0, 1});
  use("last_log_odds", last_log_odds, kLogOdds);
  use("last_bar", last_bar, {0, 1e30, true});
  use("periods", periods, kCount);
  use("moves", moves, kCount);
  use("log_likelihood_0", log_likelihood[0], {-1e60, 1e60});
  use("log_likelihood_1", log_likelihood[1], {-1e60, 1e60});
  use("log_density", log_density, kSigned);
  use("readings", readings, kCount);
  use("bars", bars, kCount);
  use("first_log_odds", first, kLogOdds);
  use("per_first_odds", per_first_odds, {1e-14, 1e14});
  use("reading_odds", odds, kSize);
  use("reading_log_odds", log_odds, kLogOdds);
  use("first_time", first_time, kTime);
  use("time", time, kTime);
  use("idle_time", idle_time, kSize);
  use("idle_bars", idle_bars, kCount);
  use("bars_since_trade", bars_since_trade, kCount);
  use("still_bars", still_bars, kCount);
  use("print", print, {0, 1, true});
  use("quoted_bid", quoted_bid, kShare);
  use("quoted_ask", quoted_ask, kShare);
  use("imbalance", imbalance, {-1, 1});
  use("has_mid", has_mid, kShare);
  use("passes", watch.passes, {0, 3});
  use("bid", bid, kShare);
  use("ask", ask, kShare);
  use("close_time", schedule.close, kTime);
  use("event_time", schedule.event, kTime);
  use("withdrawn_time", schedule.withdrawn, kTime);
  for (const auto& [name, member, least, greatest] : kStateMembers) use(name, filter.*member, {least, greatest});
  for (std::size_t i = 0; i < kComponents; ++i) use(kComponentNames[i], filter.belief.mean[i], kLogOdds);
  for (std::size_t i = 0, pair = 0; i < kComponents; ++i) {
    for (std::size_t j = 0; j <= i; ++j)
      use(covariance_names()[pair++], filter.belief.covariance(i, j), i == j ? kSize : kSigned);
  }
  use("log_odds", level, kLogOdds);
  use("previous_move", previous_move, kLogOdds);
  use("volatility", volatility, {0, 1e300});
  use("volume_total", volume_total, kSize);
  use("traded_bars", traded_bars, kCount);
  auto& [seen_bars, seen_price, previous_price, seen_time, still_time, sums, on_grid] = activity;
  use("activity_bars", seen_bars, kCount);
  use("activity_price", seen_price, kShare);
  use("previous_price", previous_price, kShare);
  use("activity_time", seen_time, kTime);
  use("still_time", still_time, kSize);
  auto name = activity_names().begin();
  for (auto& by_memory : sums) {
    for (float& sum : by_memory) use(*name++, sum, kSize);
  }
  for (float& count : on_grid) use(*name++, count, kSigned);
}

std::vector<std::string_view> number_names() {
  std::vector<std::string_view> names;
  MarketState any;
  for_each_number(any, [&](std::string_view name, auto /*value*/, Bounds /*bounds*/) { names.push_back(name); });
  return names;
}

/// Calls use(name, the forecast's position, member, bounds) for each column of the outside forecasts' values.
template <class Use>
void for_each_outside_column(const Forecaster& forecaster, const Use& use) {
  for (std::size_t k = 0; k < forecaster.outside.size(); ++k) {
    use("outside " + forecaster.outside[k].name, k, &OutsideValue::probability, Bounds{0, 1, true});
    use("bar of outside " + forecaster.outside[k].name, k, &OutsideValue::bar, kCount);
  }
}

template <class AnyContract, class Use>
void for_each_field(AnyContract& contract, Use& use) {
  use(contract.event);
  use(contract.kind);
  use(contract.lower);
  use(contract.upper);
  use(contract.dated);
  use(contract.step);
}

std::string_view field_name(std::size_t field) { return field < kBuiltIn.size() ? kBuiltIn[field].name : "covariate"; }
std::size_t fields_of(const Model& model) { return kBuiltIn.size() + model.spec().covariates.size(); }

void write_sampled(Writer& write, const Model& model, const SampledMarket& market, std::size_t periods) {
  std::vector<float> column(periods);
  for (std::size_t field = 0; field < fields_of(model); ++field) {
    for (std::size_t t = 0; t < periods; ++t) column[t] = to_fields(market.periods[t])[field];
    write(field_name(field), column);
  }
  write_smc(write, market.smc);
}

SampledMarket read_sampled(Reader& read, const Forecaster& state, std::size_t periods) {
  std::vector<Fields<float>> values;
  for (std::size_t field = 0; field < fields_of(state.model); ++field) {
    std::vector<float> column;
    read(field_name(field), column);
    expect_saved(column.size() == periods, "the count of periods");
    values.resize(periods);
    for (std::size_t t = 0; t < periods; ++t) values[t][field] = column[t];
  }
  SampledMarket market(state.model, state.options);
  for (const Fields<float>& period : values) market.periods.push_back(from_fields(period));
  read_smc(read, state.model, periods, market.smc);
  return market;
}

void read_markets(Reader& read, LiveState& state, std::uint64_t count, bool has_contracts) {
  std::map<std::string, std::vector<double>, std::less<>> saved;
  for (std::string name; count-- > 0;) {
    read(name);
    read(saved[name == "covariance" ? "fair_with_pressure" : name]);
  }
  expect_saved(saved.contains("bars"), "the list of columns");
  const std::size_t markets = saved["bars"].size();
  std::vector<std::span<const double>> columns;
  for (const std::string_view name : number_names()) {
    const auto found = saved.find(name);
    expect_saved(found == saved.end() || found->second.size() == markets, "the count of markets");
    columns.push_back(found == saved.end() ? std::span<const double>() : found->second);
  }
  for_each_outside_column(state.forecaster, [&](const std::string& name, std::size_t k, auto member, Bounds bounds) {
    const std::vector<double>& values = saved[name];
    expect_saved(values.size() == markets, "an outside forecast");
    state.outside[k].resize(markets);
    for (std::size_t market = 0; market < markets; ++market) {
      expect_saved(bounds.hold(values[market]), "an outside forecast");
      state.outside[k][market].*member = values[market];
    }
  });
  const Model& model = state.forecaster.model;
  for (std::size_t market = 0; market < markets; ++market) {
    MarketState& numbers = state.markets.emplace_back();
    numbers.fair.filter = first_state(model.spec().filter, 0, {});
    auto column = columns.begin();
    for_each_number(numbers, [&]<class T>(std::string_view name, T& value, Bounds bounds) {
      if (const std::span<const double> values = *column++; !values.empty()) {
        expect_saved(bounds.hold(values[market]), name);
        value = static_cast<T>(values[market]);
      }
    });
    read(state.ids.emplace_back());
    Contract& contract = state.contracts.emplace_back();
    if (has_contracts) for_each_field(contract, read);
    if (model.dimension() > 0)
      state.sampled.push_back(read_sampled(read, state.forecaster, static_cast<std::size_t>(numbers.periods)));
  }
}

/// Format 2 left the forecaster and the events to Python, which kept them in the notes.
void adopt_notes(LiveState& state) {
  using nlohmann::json;
  json notes = json::parse(state.notes, nullptr, /*allow_exceptions=*/false);
  if (!notes.is_object() || !notes.contains("integer_ids")) return;
  if (notes["forecaster"].is_string()) {
    const Options options = state.forecaster.options;
    state.forecaster = Forecaster::from_json(notes["forecaster"].get<std::string>());
    state.forecaster.options = options;
    state.forecaster.outcome_prior = {};
  }
  json codes = json::object();
  const json events = notes["events"];
  for (std::size_t market = 0; events.contains("names") && market < events["names"].size(); ++market) {
    const auto [name, kind] = events["names"][market].get<std::array<std::string, 2>>();
    const auto number = [&](std::size_t i) {
      return std::stod(events.at("numbers").at(market).at(i).get<std::string>());
    };
    state.markets.at(market).fair.reader.first_time = number(2);
    if (kind.empty()) continue;
    state.contracts[market] = {*codes.emplace(name, codes.size()).first,
                               kind == "nested" ? EventKind::nested : EventKind::exclusive, number(0), number(1)};
  }
  state.notes =
      json{{"outcome_prior", notes["outcome_prior"]}, {"integer_ids", notes["integer_ids"]}, {"event_codes", codes}}
          .dump();
}

void read_format_2(Reader& read, LiveState& state) {
  read("n_particles", state.forecaster.options.n_particles);
  read("seed", state.forecaster.options.seed);
  read("notes", state.notes);
  validate(state.forecaster.options);
  read_markets(read, state, kColumnsOfFormat2, /*has_contracts=*/false);
  try {
    adopt_notes(state);
  } catch (const nlohmann::json::exception&) {
    expect_saved(false, "their notes");
  } catch (const std::out_of_range&) {
    expect_saved(false, "their notes");
  }
}

void read_format_3(Reader& read, LiveState& state) {
  std::uint64_t columns = 0;
  read("notes", state.notes);
  read("columns", columns);
  read_markets(read, state, columns, /*has_contracts=*/true);
}

void check(LiveState& state) {
  for (MarketState& market : state.markets) {
    for_each_number(market,
                    [](std::string_view name, auto value, Bounds bounds) { expect_saved(bounds.hold(value), name); });
    expect_saved(market.bars() == 0 || !std::isnan(market.prior_log_odds), "the prior");
    expect_saved(market.periods < std::max(market.fair.reader.bars, 1.0), "the count of bars");
  }
  for (const Contract& contract : state.contracts)
    expect_saved(contract.kind <= EventKind::nested && find_contract_fault(contract).empty(), "a contract");
  for (const auto& event : events_of(state.contracts, std::identity{}))
    expect_saved(event.size() <= kMaxContracts, "an event");
  const auto is_moderate = [](float value) { return std::abs(value) <= 2 * kMaxVolume; };
  for (const SampledMarket& market : state.sampled) {
    for (const FastPeriod& period : market.periods) {
      expect_saved(period.volume >= 0 && std::ranges::all_of(to_fields(period), is_moderate), "a period");
    }
  }
}

}  // namespace

void expect_saved(bool holds, std::string_view what) {
  require(holds, "the saved stream is damaged: ", what, " cannot be right");
}

std::string write_live(const LiveState& state) {
  Writer write;
  write(std::string(kFormat));
  write(state.forecaster.to_json());
  write("notes", state.notes);
  const std::vector<std::string_view> names = number_names();
  write("columns", std::uint64_t{names.size() + 2 * state.outside.size()});
  std::vector<std::vector<double>> columns(names.size());
  for (MarketState market : state.markets) {
    std::size_t column = 0;
    for_each_number(
        market, [&](std::string_view /*name*/, auto value, Bounds /*bounds*/) { columns[column++].push_back(value); });
  }
  for (std::size_t column = 0; column < names.size(); ++column) write(names[column], columns[column]);
  for_each_outside_column(state.forecaster,
                          [&](const std::string& name, std::size_t k, auto member, Bounds /*bounds*/) {
                            std::vector<double> values(state.markets.size());
                            std::ranges::transform(state.outside[k], values.begin(), member);
                            write(name, values);
                          });
  for (std::size_t market = 0; market < state.markets.size(); ++market) {
    write(state.ids[market]);
    for_each_field(state.contracts[market], write);
    if (state.sampled.empty()) continue;
    write_sampled(write, state.forecaster.model, state.sampled[market],
                  static_cast<std::size_t>(state.markets[market].periods));
  }
  return std::move(write).finish();
}

LiveState read_live(std::string_view bytes) {
  Reader read(bytes);
  std::string format;
  read(format);
  const bool is_old = format == "pmbip stream 1" || format == "pmbip stream 2";
  require(format == kFormat || is_old, "the stream was saved by a newer pmbip; upgrade to load it");
  std::string model;
  read(model);
  LiveState state{is_old ? Forecaster{Model::from_json(model)} : Forecaster::from_json(model)};
  (format == kFormat ? read_format_3 : format.ends_with('2') ? read_format_2 : read_stream_format_1)(read, state);
  read.finish();
  check(state);
  // A release without price forecasts kept no activity, so it is counted from the last bar on.
  for (MarketState& market : state.markets) {
    if (market.bars() > 0 && market.activity.bars == 0)
      market.activity.start(market.last_price, market.fair.reader.time);
  }
  return state;
}

}  // namespace pmbip::detail
