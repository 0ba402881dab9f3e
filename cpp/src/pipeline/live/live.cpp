#include "pmbip/live.hpp"

#include <algorithm>
#include <bit>
#include <deque>
#include <unordered_map>
#include <unordered_set>
#include <utility>

#include "data/bar_faults.hpp"
#include "pipeline/known.hpp"
#include "pipeline/later_prices.hpp"
#include "pipeline/live/id_index.hpp"
#include "pipeline/live/saved.hpp"
#include "pipeline/posterior/thin.hpp"
#include "pipeline/stages.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

namespace {

std::string find_update_fault(const History& bars, const Model& model, const MarketState& state, std::size_t repeated) {
  const std::size_t before = state.bars() - std::min(repeated, state.bars());
  const std::size_t count = bars.bars();
  const std::size_t volumes = bars.volume.size();
  if (bars.prior) return "a live market takes its prior when it is added, not with its bars";
  if (volumes != 0 && volumes != count && (before != 0 || volumes + 1 != count)) {
    return concatenate(count, " prices need ", count, " volumes, not ", volumes);
  }
  if (before + count > kMaxPeriods + 1) return concatenate("a live market holds at most ", kMaxPeriods, " periods");
  return find_bar_fault(bars, model.spec().covariates, before, repeated > 0 ? kUnknown : state.fair.reader.time);
}

/// A hash of the bar's volume and quotes, as a number that a double holds exactly.
double hash_of(const History& bars, std::size_t bar) {
  std::uint64_t hash = 0;
  for (const std::span<const double> column : {bars.volume, bars.bid, bars.ask, bars.bid_size, bars.ask_size}) {
    const bool is_known = column.size() + bar >= bars.bars() && !std::isnan(column[column.size() + bar - bars.bars()]);
    hash = 31 * hash + (is_known ? std::bit_cast<std::uint64_t>(column[column.size() + bar - bars.bars()]) : 1);
  }
  return static_cast<double>(derive(0, hash) >> 12U);
}

/// How many of these bars the market has already taken: those up to the last that repeats its latest.
std::size_t count_repeats(const History& bars, const MarketState& state) {
  std::size_t repeated = 0;
  for (std::size_t bar = 0; bar < std::min(bars.time.size(), bars.bars()) && !(bars.time[bar] > state.fair.reader.time);
       ++bar) {
    const bool is_same = bars.time[bar] == state.fair.reader.time && bars.price_at(bar) == state.last_price &&
                         (std::isnan(state.last_bar) || hash_of(bars, bar) == state.last_bar);
    if (is_same) repeated = bar + 1;
  }
  return repeated;
}

LiveQuote quote_of(const MarketState& state) {
  if (state.bars() == 0 || !std::isnan(state.schedule.withdrawn)) return {};
  const BarReader& reader = state.fair.reader;
  if (reader.watch.passes > 0) return {state.last_price};
  return {state.last_price, reader.bid > 0 ? reader.bid : kUnknown, reader.ask < 1 ? reader.ask : kUnknown};
}

/// What the filter does not keep of these bars, of which the `fresh` ones are new.
void note(const History& bars, const History& fresh, MarketState& state) {
  if (!bars.time.empty()) state.last_bar = hash_of(bars, bars.bars() - 1);
  state.activity.take(bars, bars.bars() - fresh.bars(), bars.bars());
  if (fresh.bars() < bars.bars()) state.schedule.note(bars);
}

/// Many markets' states lie far beyond the cache, and a loop over them does too much for the processor to run ahead.
constexpr std::size_t kAhead = 8;
template <class Record>
void prefetch(const Record& record) {
  for (std::size_t byte = 0; byte < sizeof(Record); byte += 64)
    __builtin_prefetch(reinterpret_cast<const char*>(&record) + byte);
}

/// A last chance to cancel, so that a caller who was interrupted meanwhile finds nothing changed.
void confirm(const Execution& execution, std::size_t markets) {
  if (execution.progress && !execution.progress(markets, markets)) throw Cancelled();
}

}  // namespace

struct LiveMarkets::State : LiveState {
  std::optional<KnownModel> known{};
  IdIndex positions{};
  Groups events{};

  explicit State(LiveState saved) : LiveState(std::move(saved)) {
    validate(forecaster.options);
    if (forecaster.model.dimension() == 0) known.emplace(forecaster.model, KnownModel::Use::live);
    index();
  }

  void index() {
    positions = {};
    positions.extend(ids);
    events = events_of(contracts, std::identity{});
  }

  [[nodiscard]] const MarketState& at(std::size_t market) const {
    require(market < markets.size(), "there is no market ", market, " among ", markets.size());
    return markets[market];
  }

  [[nodiscard]] Alone alone(std::size_t market) const {
    if (at(market).bars() == 0) return {};
    Alone own = known ? known->alone(markets[market], contracts[market])
                      : Alone{price_model(forecaster.model).summarise(markets[market], contracts[market]),
                              sampled[market].smc.marginals()};
    for (std::size_t k = 0; k < outside.size(); ++k)
      add_outside(forecaster.outside[k], outside[k][market], markets[market].bars(), own.outside);
    return own;
  }
  [[nodiscard]] std::vector<Alone> all_alone() const {
    std::vector<Alone> all;
    for (std::size_t market = 0; market < markets.size(); ++market) all.push_back(alone(market));
    return all;
  }

  /// The states that new markets start from. A fault throws InvalidHistory, which gives the market's place in `chosen`.
  [[nodiscard]] std::vector<MarketState> admit(std::span<const NewMarket> added,
                                               std::span<const std::size_t> chosen) const {
    std::vector<MarketState> states;
    std::unordered_set<std::string_view> names;
    Groups joining;
    for (const auto& [id, given_prior, contract] : added) {
      require(!positions.find(ids, id) && names.insert(id).second, "there is already a market called '", id, "'");
      const std::optional<double> prior = forecaster.prior_for(given_prior);
      joining.add(contract, states.size());
      std::string fault = find_prior_fault(prior);
      if (fault.empty()) fault = find_contract_fault(contract);
      if (events.with_code(contract.event).size() + joining.with_code(contract.event).size() > kMaxContracts)
        fault = crowded_event_fault();
      if (!fault.empty())
        throw InvalidHistory(std::ranges::find(chosen, markets.size() + states.size()) - chosen.begin(), fault);
      states.push_back({.fair = {}, .prior_log_odds = prior ? logit(*prior) : kUnknown});
    }
    return states;
  }

  void append(const NewMarket& market, const MarketState& state) {
    events.add(market.contract, ids.size());
    ids.push_back(market.id);
    positions.extend(ids);
    contracts.push_back(market.contract);
    markets.push_back(state);
    for (auto& values : outside) values.emplace_back();
  }

  /// Once the market has taken these bars, of which so many were new. Of the others only its latest is read again, as
  /// it may now come with a new forecast.
  void take_outside(std::size_t market, const History& bars, std::size_t fresh) {
    for (std::size_t k = 0; k < outside.size(); ++k) {
      const std::size_t count = std::min(bars.bars(), fresh + 1);
      std::vector<Column> columns;
      outside[k][market].take(bars.slice(bars.bars() - count, bars.bars(), &columns), forecaster.outside[k].name,
                              markets[market].bars() - count);
    }
  }

  /// Advances `next`, which holds copies of the chosen markets' states, and then their particles, all or none. The
  /// markets past the known ones will be so many new ones.
  void advance_sampled(std::span<const std::size_t> chosen, std::size_t added, std::span<const History> bars,
                       std::span<MarketState> next, const Execution& execution) {
    const Model& model = forecaster.model;
    std::vector<SampledMarket> joining;
    while (joining.size() < added) joining.emplace_back(model, forecaster.options);
    const auto particles = [&](std::size_t i) -> SampledMarket& {
      return chosen[i] < sampled.size() ? sampled[chosen[i]] : joining[chosen[i] - sampled.size()];
    };
    std::vector<std::optional<Smc>> advanced(chosen.size());
    Team team(execution);
    team.for_each(
        chosen.size(), 2 * block_nanoseconds(1) * static_cast<double>(blocks_for(forecaster.options.n_particles)),
        [&](std::size_t i) {
          std::vector<FastPeriod>& periods = particles(i).periods;
          const auto before = static_cast<std::size_t>(next[i].periods);
          periods.resize(before);
          price_model(model).take_bars(model, bars.subspan(i, 1), {&next[i], 1}, team, [&](const MarketPeriod& made) {
            periods.push_back(convert_period<float>(made.period));
          });
          if (periods.size() > before)
            advanced[i].emplace(particles(i).smc).advance(MarketTarget(model.layout(), periods), team);
        });
    confirm(execution, chosen.size());
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (auto& smc = advanced[i]) particles(i).smc = std::move(*smc);
    }
    std::ranges::move(joining, std::back_inserter(sampled));
  }
};

LiveMarkets::LiveMarkets(const Model& model, const Options& options)
    : LiveMarkets(Forecaster{.model = model, .options = options}) {}
LiveMarkets::LiveMarkets(Forecaster forecaster) : state_(std::make_unique<State>(LiveState{std::move(forecaster)})) {}
LiveMarkets::LiveMarkets(const LiveMarkets& other) : state_(std::make_unique<State>(*other.state_)) {}
LiveMarkets::LiveMarkets(LiveMarkets&& other) noexcept = default;
LiveMarkets& LiveMarkets::operator=(const LiveMarkets& other) { return *this = LiveMarkets(other); }
LiveMarkets& LiveMarkets::operator=(LiveMarkets&& other) noexcept = default;
LiveMarkets::~LiveMarkets() = default;

std::size_t LiveMarkets::add(const std::string& id, std::optional<double> outcome_prior, const Contract& contract) {
  const NewMarket market{id, outcome_prior, contract};
  update({}, {}, {.threads = 1}, {&market, 1});
  return size() - 1;
}

void LiveMarkets::remove(std::span<const std::size_t> markets) {
  State& state = *state_;
  std::vector<bool> removed(size());
  for (const std::size_t market : markets)
    removed[static_cast<std::size_t>(&state.at(market) - state.markets.data())] = true;
  const auto compact = [&](auto& items) {
    std::erase_if(items, [&](const auto& item) { return removed[static_cast<std::size_t>(&item - items.data())]; });
  };
  compact(state.ids);
  compact(state.contracts);
  compact(state.markets);
  compact(state.sampled);
  std::ranges::for_each(state.outside, compact);
  state.index();
}

std::optional<std::size_t> LiveMarkets::find(std::string_view id) const {
  return state_->positions.find(state_->ids, id);
}

std::vector<std::optional<std::size_t>> LiveMarkets::find_all(std::span<const std::string_view> ids) const {
  std::vector<std::optional<std::size_t>> found(ids.size());
  state_->positions.find(state_->ids, ids, found);
  return found;
}

void LiveMarkets::update(std::span<const std::size_t> markets, std::span<const History> bars,
                         const Execution& execution, std::span<const NewMarket> added) {
  State& state = *state_;
  require(markets.size() == bars.size(), markets.size(), " markets need as many sets of bars, not ", bars.size());
  const bool in_order = std::ranges::adjacent_find(markets, std::greater_equal{}) == markets.end();
  std::vector<bool> named(in_order ? 0 : size() + added.size());
  for (const std::size_t market : markets) {
    require(market < size() + added.size(), "there is no market ", market, " among ", size());
    if (in_order) continue;
    require(!named[market], "an update may name each market only once");
    named[market] = true;
  }

  const std::vector<MarketState> joining = state.admit(added, markets);
  const auto state_of = [&](std::size_t i) -> const MarketState& {
    return markets[i] < size() ? state.markets[markets[i]] : joining[markets[i] - size()];
  };
  std::vector<History> unrepeated;
  std::deque<std::vector<Column>> columns;
  for (std::size_t i = 0; i < markets.size(); ++i) {
    if (i + kAhead < markets.size()) {
      prefetch(state_of(i + kAhead).fair.reader.bars);
      prefetch(state_of(i + kAhead).fair.reader.time);
      prefetch(bars[i + kAhead]);
    }
    const std::size_t repeated = count_repeats(bars[i], state_of(i));
    const std::string fault = find_update_fault(bars[i], model(), state_of(i), repeated);
    if (!fault.empty()) throw InvalidHistory(i, fault);
    if (repeated == 0) continue;
    if (unrepeated.empty()) unrepeated.assign(bars.begin(), bars.end());
    unrepeated[i] = bars[i].slice(repeated, bars[i].bars(), &columns.emplace_back());
  }
  const std::span<const History> fresh = unrepeated.empty() ? bars : unrepeated;

  // Calls advance(the states from `first` to `last`), on copies unless they lie side by side and nothing can fail.
  const auto take = [&](std::size_t first, std::size_t last, const auto& advance) {
    const bool in_place = state.known && in_order && markets[last - 1] - markets[first] == last - 1 - first;
    std::vector<MarketState> copies;
    copies.reserve(in_place ? 0 : last - first);
    for (std::size_t i = first; i < last && !in_place; ++i) copies.push_back(state_of(i));
    const auto next = in_place ? std::span(state.markets).subspan(markets[first], last - first) : std::span(copies);
    for (std::size_t i = first; i < last; ++i) {
      if (i + kAhead < markets.size()) {
        prefetch(state_of(i + kAhead));
        prefetch(bars[i + kAhead]);
      }
      note(bars[i], fresh[i], next[i - first]);
    }
    advance(next);
    for (std::size_t i = first; i < last; ++i) {
      if (!in_place) state.markets[markets[i]] = next[i - first];
      state.take_outside(markets[i], bars[i], fresh[i].bars());
    }
  };
  const auto append = [&] {
    for (std::size_t i = 0; i < added.size(); ++i) state.append(added[i], joining[i]);
  };
  if (!state.known) {
    return take(0, markets.size(), [&](std::span<MarketState> next) {
      state.advance_sampled(markets, added.size(), fresh, next, execution);
      append();
    });
  }
  // The filter is quick and cannot fail, so it runs to its end, a few states at a time.
  const Execution uninterrupted{.threads = Team(execution).threads()};
  confirm(execution, markets.size());
  append();
  for_each_run(fresh, uninterrupted, [&](Team& team, std::size_t first, std::size_t last) {
    take(first, last,
         [&](std::span<MarketState> next) { state.known->take_bars(fresh.subspan(first, last - first), next, team); });
  });
}

const std::string& LiveMarkets::notes() const { return state_->notes; }
void LiveMarkets::set_notes(std::string notes) { state_->notes = std::move(notes); }
void LiveMarkets::set_anchor(const Anchor& anchor) { state_->forecaster.anchor = anchor; }
const Forecaster& LiveMarkets::forecaster() const { return state_->forecaster; }
const std::vector<Contract>& LiveMarkets::contracts() const { return state_->contracts; }
const std::vector<std::string>& LiveMarkets::ids() const { return state_->ids; }
std::size_t LiveMarkets::n_bars(std::size_t market) const { return state_->at(market).bars(); }

std::vector<Forecast> LiveMarkets::forecasts(std::span<const std::size_t> markets, const Execution& execution) const {
  // The rows hold each market's whole event, once.
  std::vector<Alone> rows;
  std::vector<std::size_t> row_of;
  std::unordered_map<std::int64_t, std::size_t> first_rows;
  rows.reserve(markets.size());
  for (const std::size_t& market : markets) {
    require(n_bars(market) > 0, "the stream has no price yet: call update first");
    const Contract& contract = state_->contracts[market];
    const bool has_event = state_->events.holds(contract);
    const std::span<const std::size_t> event =
        has_event ? state_->events.with_code(contract.event) : std::span(&market, 1);
    const std::size_t first =
        has_event ? first_rows.try_emplace(contract.event, rows.size()).first->second : rows.size();
    row_of.push_back(first + (std::ranges::lower_bound(event, market) - event.begin()));
    if (first < rows.size()) continue;
    for (const std::size_t sibling : event) rows.push_back(state_->alone(sibling));
  }
  const std::vector<Forecast> found = forecasts_of(forecaster(), rows, execution);
  std::vector<Forecast> wanted;
  wanted.reserve(markets.size());
  for (const std::size_t row : row_of) wanted.push_back(found[row]);
  return wanted;
}

std::vector<PriceForecast> LiveMarkets::price_forecast(std::span<const std::size_t> markets,
                                                       std::span<const Horizon> when,
                                                       const Execution& execution) const {
  const auto origin_of = [&](std::size_t i) {
    return PriceOrigin{state_->alone(markets[i]).summary, state_->markets[markets[i]].activity};
  };
  return later_prices(forecaster(), forecasts(markets, execution), origin_of, when, execution);
}

std::vector<LiveQuote> LiveMarkets::quotes() const {
  std::vector<LiveQuote> quotes(size());
  std::ranges::transform(state_->markets, quotes.begin(), quote_of);
  for (const auto& event : state_->events) {
    double now = kUnknown;
    for (const std::size_t market : event) now = std::fmax(now, state_->markets[market].fair.reader.time);
    // A bar stands until the next one is due, at the mean width of the market's bars.
    for (const std::size_t market : event) {
      const BarReader& own = state_->markets[market].fair.reader;
      if (now > own.time && (now - own.time) * (own.bars - 1) >= own.time - own.first_time) quotes[market] = {};
    }
  }
  return quotes;
}

std::vector<EventOutcome> LiveMarkets::event_distribution(const Execution& execution) const {
  return distribution_of(forecaster(), state_->all_alone(), execution);
}

EventSummaries LiveMarkets::event_summary(const EventQuery& query, const Execution& execution) const {
  return summary_of(forecaster(), state_->all_alone(), query, execution);
}

PosteriorDraws LiveMarkets::draws(std::size_t market) const {
  PosteriorDraws posterior{evidence(market), {}};
  for (const int y : {0, 1}) {
    posterior.given[y] =
        state_->known ? ParameterDraws{{}, {1}} : to_parameter_draws(state_->sampled[market].smc.particles[y].draws());
  }
  return posterior;
}

std::string LiveMarkets::to_bytes() const { return write_live(*state_); }

LiveMarkets LiveMarkets::from_bytes(std::string_view bytes) {
  LiveState saved = read_live(bytes);
  LiveMarkets live(saved.forecaster);
  live.state_ = std::make_unique<State>(std::move(saved));
  return live;
}

}  // namespace pmbip
