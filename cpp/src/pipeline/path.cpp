// The pipeline after every bar.
#include <algorithm>

#include "data/trades.hpp"
#include "paper/inference/smc.hpp"
#include "pipeline/known.hpp"
#include "pipeline/markets.hpp"
#include "pipeline/outside.hpp"
#include "pipeline/stages.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// Reading an event costs time in proportion to its contracts. So it is read again only once there has been a new bar
/// for every so many of them, which keeps a path's cost linear in its bars.
constexpr std::size_t kContractsANewBar = 32;

/// What is known of log BF after a period.
struct Running {
  double log_bf = 0;
  double error = 0;
  unsigned status = 0;
};

std::vector<Running> run_particles(const Model& model, const Prepared& prepared, const Options& options, Team& team) {
  const std::vector<FastPeriod> periods = narrow(prepared.periods);
  const MarketTarget target(model.layout(), periods);
  std::vector<Running> running;
  running.reserve(periods.size());
  // Unlike `solve`, this keys the particles by the seed alone, as a stream must.
  Smc smc(target, options.n_particles, options.seed);
  std::size_t next_estimate = 0;
  smc.advance(target, team, [&](bool renewed) {
    const std::size_t seen = smc.observations();
    const bool is_due = renewed || seen >= next_estimate;
    if (is_due) next_estimate = std::min(seen + 1 + seen / 8, periods.size());
    running.push_back({smc.log_bf(), is_due ? smc.log_bf_se() : running.back().error, smc.status()});
  });
  return running;
}

std::vector<Running> run_known(const KnownModel& known, const Prepared& prepared) {
  std::vector<Running> running;
  running.reserve(prepared.periods.size());
  for (const double log_bf : known.running_log_bf(prepared.periods)) running.push_back({log_bf});
  return running;
}

/// A market after each of its bars, from those bars alone.
struct Track {
  std::vector<Belief> fair;
  std::vector<Running> running;
  double prior = 0;
  std::vector<Adjustment> outside{};

  [[nodiscard]] Standing standing(const History& history, std::size_t market, const Clock& clock) const {
    const std::size_t bar = clock.bars - 1;
    const double posterior = prior + running[bar].log_bf;
    return {market,
            history.contract,
            Schedule().note(history),
            clock,
            fair[bar],
            prior,
            posterior,
            history.log_odds_at(bar),
            outside.empty() ? Adjustment{} : outside[bar]};
  }
};

/// Hands over each market's track, on any thread.
void for_each_track(const Forecaster& forecaster, std::span<const History> histories, const Execution& execution,
                    const std::function<void(std::size_t market, Track&)>& use) {
  const Model& model = forecaster.model;
  const Options options = raising(forecaster.options);
  const auto hand_over = [&](std::size_t market, Track& track) {
    track.outside = outside_path(forecaster.outside, histories[market]);
    use(market, track);
  };
  if (const auto tilt = price_model(model).common_tilt(model)) {
    return for_each_valid_run(model, histories, options, execution, [&](Team& team, std::size_t market, auto run) {
      for (std::vector<Belief>& fair : trace_beliefs(model.spec().filter, run, team)) {
        const double first = fair.front().log_odds;
        Track track{std::move(fair), {}, histories[market].prior ? histories[market].prior_log_odds() : first};
        track.running.reserve(track.fair.size());
        for (const FairPrice& point : track.fair) track.running.push_back({*tilt * (point.log_odds - first)});
        hand_over(market++, track);
      }
    });
  }
  const auto known = model.dimension() == 0 ? std::optional<KnownModel>(model) : std::nullopt;
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    const std::vector<Running> by_period =
        known ? run_known(*known, prepared) : run_particles(model, prepared, options, team);
    Track track{
        trace_beliefs(model.spec().filter, histories.subspan(market, 1), team)[0], {}, prepared.summary.prior_log_odds};
    for (std::size_t bar = 0, seen = 0; bar < track.fair.size(); ++bar) {
      if (seen < prepared.bar.size() && prepared.bar[seen] == bar) ++seen;
      track.running.push_back(seen == 0 ? Running{} : by_period[seen - 1]);
    }
    hand_over(market, track);
  });
}

/// An event at one moment of its path.
struct Moment {
  std::span<const Standing> standings;
  std::span<const std::size_t> moved;  ///< The places of the contracts that have a new bar.
  bool is_read;
  bool is_last;
};

template <class Visit>
void follow_event(std::span<const History> histories, std::span<const Track> tracks,
                  std::span<const std::size_t> markets, Team& team, const Visit& visit) {
  EventClock clock(histories, markets);
  std::vector<Standing> standings(markets.size());
  for (std::size_t begun = 0, unread = 0; !clock.has_ended(); team.check()) {
    const std::span<const std::size_t> moved = clock.advance();
    for (const std::size_t place : moved) {
      standings[place] = tracks[markets[place]].standing(histories[markets[place]], markets[place], clock[place]);
      begun += clock[place].bars == 1 ? 1 : 0;
    }
    unread += moved.size();
    const bool is_read = unread * kContractsANewBar >= begun || clock.has_ended();
    if (is_read) unread = 0;
    visit(Moment{standings, moved, is_read, clock.has_ended()});
  }
}

PathPoint path_point(const History& history, const Track& track, const Standing& own, const Answer& answer) {
  const std::size_t bar = own.clock.bars - 1;
  const auto [lower, upper] = answer.fair.interval();
  const double posterior = sigmoid(answer.posterior);
  return {.price = history.price_at(bar),
          .log_odds = own.last,
          .posterior = posterior,
          .posterior_log_odds = answer.posterior,
          .log_bf = track.running[bar].log_bf + (answer.posterior - own.posterior),
          .log_bf_se = track.running[bar].error,
          .information_gain = information_gain(answer.posterior, own.prior),
          .fair_price = answer.fair.price(),
          .fair_lower = lower,
          .fair_upper = upper,
          .fair_variance = answer.fair.variance,
          .status = track.running[bar].status | answer.status,
          .probability = answer.forecast == answer.posterior ? posterior : sigmoid(answer.forecast)};
}

double count_bars(std::span<const History> histories) {
  return mean_bars(histories) * static_cast<double>(histories.size());
}

/// For each event, what add(stages, standings, part) makes of every moment at which the event is read.
template <class Part, class Add>
std::vector<Part> read_events(const Forecaster& forecaster, std::span<const History> given, const Execution& execution,
                              const Add& add) {
  std::vector<History> storage;
  const std::span<const History> histories = with_priors(forecaster, given, storage);
  std::vector<Track> tracks(histories.size());
  for_each_track(forecaster, histories, execution,
                 [&](std::size_t market, Track& track) { tracks[market] = std::move(track); });
  const Groups events = events_of(histories, &History::contract);
  std::vector<Part> parts(events.size());
  for_each_event(forecaster, events, 2 * count_bars(histories), after_filter(execution, histories.size()),
                 [&](Team& team, std::size_t event, Stages& stages) {
                   follow_event(histories, tracks, events[event], team, [&](const Moment& now) {
                     if (now.is_read) add(stages, now.standings, parts[event]);
                   });
                 });
  return parts;
}

}  // namespace

std::vector<std::vector<PathPoint>> Forecaster::path(std::span<const History> given, const Execution& execution) const {
  std::vector<History> storage;
  const std::span<const History> histories = with_priors(*this, given, storage);
  const Groups events = sibling_events(model, histories, &History::contract);
  std::vector<std::vector<PathPoint>> paths(histories.size());
  std::vector<Track> tracks(histories.size());
  const Stages alone(*this);
  for_each_track(*this, histories, execution, [&](std::size_t market, Track& track) {
    const History& history = histories[market];
    paths[market].reserve(history.bars());
    if (events.holds(history.contract)) {
      tracks[market] = std::move(track);
      return;
    }
    const bool timed = has_times(history);
    const std::vector<double> times = bar_times(history, timed);
    for (std::size_t bars = 1; bars <= history.bars(); ++bars) {
      const Standing own = track.standing(history, market, {timed ? times[0] : kUnknown, times[bars - 1], bars});
      paths[market].push_back(path_point(history, track, own, alone.answer(own)));
    }
  });

  for_each_event(*this, events, count_bars(histories), after_filter(execution, histories.size()),
                 [&](Team& team, std::size_t event, Stages& stages) {
                   // Between two readings of a large event, a contract keeps the correction that its siblings last gave
                   // it.
                   std::vector<double> corrections(events[event].size());
                   follow_event(histories, tracks, events[event], team, [&](const Moment& now) {
                     const std::span<const Answer> answers =
                         now.is_read ? stages.answer(now.standings) : std::span<const Answer>();
                     for (std::size_t place = 0; place < answers.size(); ++place) {
                       corrections[place] = answers[place].fair.log_odds - now.standings[place].fair.log_odds;
                     }
                     for (const std::size_t place : now.moved) {
                       const Standing& own = now.standings[place];
                       Answer answer = now.is_read ? answers[place] : stages.answer(own, corrections[place]);
                       answer.status &= now.is_last ? unsigned{Doubt::contradicted} : 0U;
                       paths[own.market].push_back(path_point(histories[own.market], tracks[own.market], own, answer));
                     }
                   });
                 });
  return paths;
}

std::vector<std::vector<PathPoint>> posterior_path(const Model& model, std::span<const History> histories,
                                                   const Options& options, const Execution& execution) {
  return Forecaster{.model = model, .options = options}.path(histories, execution);
}

std::vector<EventOutcome> event_distribution_path(const Forecaster& forecaster, std::span<const History> histories,
                                                  const Execution& execution) {
  const auto add = [](Stages& stages, std::span<const Standing> standings, std::vector<EventOutcome>& part) {
    const std::uint64_t moment = part.empty() ? 0 : part.back().moment + 1;
    for (const EventOutcome& outcome : stages.outcomes(standings)) part.emplace_back(outcome).moment = moment;
  };
  std::vector<EventOutcome> outcomes;
  for (const auto& part : read_events<std::vector<EventOutcome>>(forecaster, histories, execution, add))
    outcomes.insert(outcomes.end(), part.begin(), part.end());
  return outcomes;
}

EventSummaries event_summary_path(const Forecaster& forecaster, std::span<const History> histories,
                                  const EventQuery& query, const Execution& execution) {
  require_valid(query);
  const auto add = [&](Stages& stages, std::span<const Standing> standings, EventSummaries& part) {
    stages.summarise(standings, query, part);
  };
  return concatenate_summaries(read_events<EventSummaries>(forecaster, histories, execution, add));
}

}  // namespace pmbip
