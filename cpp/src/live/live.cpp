#include "pmbip/live.hpp"

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "live/saved.hpp"
#include "market/known.hpp"
#include "market/solve.hpp"
#include "model/bar_faults.hpp"
#include "posterior/thin.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

namespace {

std::string find_update_fault(const History& bars, const Model& model, const MarketState& state) {
  const std::size_t before = state.bars();
  const std::size_t count = bars.bars();
  const std::size_t volumes = bars.volume.size();
  if (bars.prior) return "a live market takes its prior when it is added, not with its bars";
  if (volumes != 0 && volumes != count && (before != 0 || volumes + 1 != count)) {
    return concatenate(count, " prices need ", count, " volumes, not ", volumes);
  }
  if (before + count > kMaxPeriods + 1) return concatenate("a live market holds at most ", kMaxPeriods, " periods");
  return find_bar_fault(bars, model.spec().covariates, before, state.fair.reader.time);
}

/// A last chance to cancel, so that a caller who was interrupted meanwhile finds nothing changed.
void confirm(const Execution& execution, std::size_t markets) {
  if (execution.progress && !execution.progress(markets, markets)) throw Cancelled();
}

}  // namespace

struct LiveMarkets::State : LiveState {
  std::optional<KnownModel> known{};
  std::unordered_map<std::string, std::size_t> positions{};
  std::vector<MarketState> next{};  ///< Where an update works. It is kept only for its memory.

  explicit State(LiveState saved) : LiveState(std::move(saved)) {
    if (model.dimension() == 0) known.emplace(model, KnownModel::Use::live);
    index();
  }

  void index() {
    positions.clear();
    for (const std::string& id : ids) {
      require(positions.try_emplace(id, positions.size()).second, "two markets are called '", id, "'");
    }
  }

  [[nodiscard]] const MarketState& at(std::size_t market) const {
    require(market < markets.size(), "there is no market ", market, " among ", markets.size());
    return markets[market];
  }
  [[nodiscard]] const MarketState& priced(std::size_t market) const {
    require(at(market).bars() > 0, "the stream has no price yet: call update first");
    return markets[market];
  }

  /// Advances `next`, which holds copies of the chosen markets' states, and then their particles.
  void update_sampled(std::span<const std::size_t> chosen, std::span<const History> bars, const Execution& execution) {
    std::vector<std::optional<Smc>> advanced(chosen.size());
    Team team(execution);
    team.for_each(chosen.size(), 2 * block_nanoseconds(1) * static_cast<double>(blocks_for(options.n_particles)),
                  [&](std::size_t i) {
                    auto& [periods, smc] = sampled[chosen[i]];
                    const auto before = static_cast<std::size_t>(next[i].periods);
                    periods.resize(before);
                    take_bars(model, bars.subspan(i, 1), {&next[i], 1}, team,
                              [&](const MarketPeriod& made) { periods.push_back(convert_period<float>(made.period)); });
                    if (periods.size() == before) return;
                    advanced[i].emplace(smc).advance(MarketTarget(model.layout(), periods), team);
                  });
    confirm(execution, chosen.size());
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      if (auto& smc = advanced[i]) sampled[chosen[i]].smc = std::move(*smc);
    }
  }
};

LiveMarkets::LiveMarkets(const Model& model, const Options& options)
    : state_(std::make_unique<State>(LiveState{model, options})) {
  validate(options);
}

LiveMarkets::LiveMarkets(const LiveMarkets& other) : state_(std::make_unique<State>(*other.state_)) {}
LiveMarkets::LiveMarkets(LiveMarkets&& other) noexcept = default;
LiveMarkets& LiveMarkets::operator=(const LiveMarkets& other) { return *this = LiveMarkets(other); }
LiveMarkets& LiveMarkets::operator=(LiveMarkets&& other) noexcept = default;
LiveMarkets::~LiveMarkets() = default;

std::size_t LiveMarkets::add(const std::string& id, std::optional<double> outcome_prior) {
  State& state = *state_;
  require_prior(outcome_prior);
  require(state.positions.try_emplace(id, size()).second, "there is already a market called '", id, "'");
  state.ids.push_back(id);
  state.markets.emplace_back().prior_log_odds = outcome_prior ? logit(*outcome_prior) : kUnknown;
  if (!state.known) state.sampled.emplace_back(state.model, state.options);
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
  compact(state.markets);
  compact(state.sampled);
  state.index();
}

std::optional<std::size_t> LiveMarkets::find(const std::string& id) const {
  const auto found = state_->positions.find(id);
  return found == state_->positions.end() ? std::nullopt : std::optional(found->second);
}

void LiveMarkets::update(std::span<const std::size_t> markets, std::span<const History> bars,
                         const Execution& execution) {
  State& state = *state_;
  require(markets.size() == bars.size(), markets.size(), " markets need as many sets of bars, not ", bars.size());
  if (std::ranges::adjacent_find(markets, std::greater_equal{}) != markets.end()) {
    std::vector<bool> named(size());
    for (const std::size_t market : markets) {
      require(market >= size() || !named[market], "an update may name each market only once");
      if (market < size()) named[market] = true;
    }
  }
  // The work is done on copies, which replace the states once nothing can fail.
  std::vector<MarketState>& next = state.next;
  next.clear();
  for (const std::size_t market : markets) next.push_back(state.at(market));
  for (std::size_t i = 0; i < markets.size(); ++i) {
    const std::string fault = find_update_fault(bars[i], state.model, next[i]);
    if (!fault.empty()) throw InvalidHistory(i, fault);
  }
  if (const auto& known = state.known) {
    for_each_run(bars, execution, [&](Team& team, std::size_t first, std::size_t last) {
      known->take_bars(bars.subspan(first, last - first), std::span(next).subspan(first, last - first), team);
    });
    confirm(execution, markets.size());
  } else {
    state.update_sampled(markets, bars, execution);
  }
  if (markets.size() == size() && std::ranges::is_sorted(markets)) {
    state.markets.swap(next);
  } else {
    for (std::size_t i = 0; i < markets.size(); ++i) state.markets[markets[i]] = next[i];
  }
}

const std::string& LiveMarkets::notes() const { return state_->notes; }
void LiveMarkets::set_notes(std::string notes) { state_->notes = std::move(notes); }
const Model& LiveMarkets::model() const { return state_->model; }
const std::vector<std::string>& LiveMarkets::ids() const { return state_->ids; }
std::size_t LiveMarkets::n_bars(std::size_t market) const { return state_->at(market).bars(); }
double LiveMarkets::last_log_odds(std::size_t market) const { return state_->priced(market).last_log_odds; }

double LiveMarkets::posterior_log_odds(std::size_t market) const {
  const MarketState& state = state_->priced(market);
  if (state_->known) return state.prior_log_odds + (state.log_likelihood[1] - state.log_likelihood[0]);
  return state.prior_log_odds + state_->sampled[market].smc.log_bf();
}

Evidence LiveMarkets::evidence(std::size_t market) const {
  const MarketState& state = state_->priced(market);
  if (const auto& known = state_->known) return known->evidence(state);
  return conclude(summarise(model(), state), state_->sampled[market].smc.marginals());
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
  LiveMarkets live(saved.model, saved.options);
  live.state_ = std::make_unique<State>(std::move(saved));
  return live;
}

}  // namespace pmbip
