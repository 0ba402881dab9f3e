// Format 2: its name and the model's JSON, then each number or vector of numbers after its own name. A number of the
// markets' states is one vector, with a value for each market.
#include "live/saved.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "live/saved_particles.hpp"
#include "model/fields.hpp"

namespace pmbip::detail {
namespace {

constexpr std::string_view kFormat = "pmbip stream 2";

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
constexpr Bounds kCount{0, kMaxPeriods + 1};

/// Calls use(name, member, bounds) for each number of a MarketState.
template <class Use>
void for_each_number(MarketState& state, const Use& use) {
  // Binding every member by name makes this fail to compile once a struct gains one that is not saved.
  auto& [fair_state, preparer, prior, last_price, last_log_odds, periods, moves, log_likelihood] = state;
  auto& [reader, filter, log_density, readings] = fair_state;
  auto& [bars, first, per_first_odds, odds, log_odds, time, idle_time, idle_bars, bars_since_trade] = reader;
  auto& [origin, fair, reading, pressure, fair_variance, covariance, pressure_variance, recent_scale, mean_scale,
         mean_square_move, log_noise, last_surprise, count, elapsed, mean_gap, trades, mean_volume] = filter;
  auto& [level, previous_move, volatility, volume_total, traded_bars] = preparer;
  use("prior_log_odds", prior, {kLogOdds.lowest, kLogOdds.highest, true});
  use("last_price", last_price, {0, 1});
  use("last_log_odds", last_log_odds, kLogOdds);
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
  use("time", time, {-1e300, 1e300, true});
  use("idle_time", idle_time, kSize);
  use("idle_bars", idle_bars, kCount);
  use("bars_since_trade", bars_since_trade, kCount);
  use("origin", origin, kLogOdds);
  use("fair", fair, kLogOdds);
  use("reading", reading, kLogOdds);
  use("pressure", pressure, kLogOdds);
  use("fair_variance", fair_variance, kSize);
  use("covariance", covariance, kSigned);
  use("pressure_variance", pressure_variance, kSize);
  use("recent_scale", recent_scale, {0, 10});
  use("mean_scale", mean_scale, {0, 10});
  use("mean_square_move", mean_square_move, {0, 10});
  use("log_noise", log_noise, {-10, 10});
  use("last_surprise", last_surprise, {-2, 2});
  use("count", count, kCount);
  use("elapsed", elapsed, kSize);
  use("mean_gap", mean_gap, kSize);
  use("trades", trades, kCount);
  use("mean_volume", mean_volume, kSize);
  use("log_odds", level, kLogOdds);
  use("previous_move", previous_move, kLogOdds);
  use("volatility", volatility, {0, 1e300});
  use("volume_total", volume_total, kSize);
  use("traded_bars", traded_bars, kCount);
}

std::vector<std::string_view> number_names() {
  std::vector<std::string_view> names;
  MarketState any;
  for_each_number(any, [&](std::string_view name, auto /*value*/, Bounds /*bounds*/) { names.push_back(name); });
  return names;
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

SampledMarket read_sampled(Reader& read, const LiveState& state, std::size_t periods) {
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

void read_format_2(Reader& read, LiveState& state) {
  read("n_particles", state.options.n_particles);
  read("seed", state.options.seed);
  read("notes", state.notes);
  validate(state.options);
  std::vector<std::vector<double>> columns;
  for (const std::string_view name : number_names()) {
    read(name, columns.emplace_back());
    expect_saved(columns.back().size() == columns.front().size(), "the count of markets");
  }
  state.markets.resize(columns.front().size());
  for (std::size_t market = 0; market < state.markets.size(); ++market) {
    std::size_t column = 0;
    for_each_number(state.markets[market], [&]<class T>(std::string_view name, T& value, Bounds bounds) {
      expect_saved(bounds.hold(columns[column][market]), name);
      value = static_cast<T>(columns[column++][market]);
    });
    read(state.ids.emplace_back());
    if (state.model.dimension() == 0) continue;
    state.sampled.push_back(read_sampled(read, state, static_cast<std::size_t>(state.markets[market].periods)));
  }
}

void check(LiveState& state) {
  for (MarketState& market : state.markets) {
    for_each_number(market,
                    [](std::string_view name, auto value, Bounds bounds) { expect_saved(bounds.hold(value), name); });
    expect_saved(market.bars() == 0 || !std::isnan(market.prior_log_odds), "the prior");
    expect_saved(market.periods < std::max(market.fair.reader.bars, 1.0), "the count of bars");
  }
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
  write(state.model.to_json());
  write("n_particles", state.options.n_particles);
  write("seed", state.options.seed);
  write("notes", state.notes);
  const std::vector<std::string_view> names = number_names();
  std::vector<std::vector<double>> columns(names.size());
  for (MarketState market : state.markets) {
    std::size_t column = 0;
    for_each_number(
        market, [&](std::string_view /*name*/, auto value, Bounds /*bounds*/) { columns[column++].push_back(value); });
  }
  for (std::size_t column = 0; column < names.size(); ++column) write(names[column], columns[column]);
  for (std::size_t market = 0; market < state.markets.size(); ++market) {
    write(state.ids[market]);
    if (state.sampled.empty()) continue;
    write_sampled(write, state.model, state.sampled[market], static_cast<std::size_t>(state.markets[market].periods));
  }
  return std::move(write).finish();
}

LiveState read_live(std::string_view bytes) {
  Reader read(bytes);
  std::string format;
  read(format);
  require(format == kFormat || format == "pmbip stream 1", "the stream was saved by a newer pmbip; upgrade to load it");
  std::string model;
  read(model);
  LiveState state{Model::from_json(model)};
  (format == kFormat ? read_format_2 : read_stream_format_1)(read, state);
  read.finish();
  check(state);
  return state;
}

}  // namespace pmbip::detail
