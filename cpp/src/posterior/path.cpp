// The posterior after every bar.
#include <algorithm>

#include "inference/smc.hpp"
#include "market/known.hpp"
#include "market/markets.hpp"
#include "pmbip/posterior.hpp"

namespace pmbip {

using namespace detail;

namespace {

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

PathPoint path_point(const History& history, std::size_t bar, const FairPrice& fair, double prior,
                     const Running& running) {
  const auto [log_bf, error, status] = running;
  const auto [lower, upper] = fair.interval();
  return {.price = history.price_at(bar),
          .log_odds = history.log_odds_at(bar),
          .posterior = sigmoid(prior + log_bf),
          .posterior_log_odds = prior + log_bf,
          .log_bf = log_bf,
          .log_bf_se = error,
          .information_gain = information_gain(prior + log_bf, prior),
          .fair_price = fair.price(),
          .fair_lower = lower,
          .fair_upper = upper,
          .fair_variance = fair.variance,
          .status = status};
}

/// The filter gives the whole answer, and many markets share the SIMD lanes.
void follow_fair_prices(const Model& model, double tilt, std::span<const History> histories, const Execution& execution,
                        std::span<std::vector<PathPoint>> paths) {
  for_each_run(histories, execution, [&](Team& team, std::size_t market, std::size_t last) {
    for (const auto& fair : trace_fair_prices(model.spec().filter, histories.subspan(market, last - market), team)) {
      const History& history = histories[market];
      const double first = fair.front().log_odds;
      const double prior = history.prior ? history.prior_log_odds() : first;
      paths[market].reserve(fair.size());
      for (std::size_t bar = 0; bar < fair.size(); ++bar) {
        paths[market].push_back(path_point(history, bar, fair[bar], prior, {tilt * (fair[bar].log_odds - first)}));
      }
      ++market;
    }
  });
}

}  // namespace

std::vector<std::vector<PathPoint>> posterior_path(const Model& model, std::span<const History> histories,
                                                   const Options& options, const Execution& execution) {
  std::vector<std::vector<PathPoint>> paths(histories.size());
  std::optional<KnownModel> known;
  if (model.dimension() == 0) known.emplace(model);
  if (const auto tilt = known ? known->common_tilt() : std::nullopt) {
    validate(options);
    validate(histories, model.spec().covariates);
    follow_fair_prices(model, *tilt, histories, execution, paths);
    return paths;
  }
  const auto follow = [&](Team& team, std::size_t market, const Prepared& prepared) {
    const std::vector<Running> running =
        known ? run_known(*known, prepared) : run_particles(model, prepared, options, team);
    const std::vector<FairPrice> fair = trace_fair_prices(model.spec().filter, histories.subspan(market, 1), team)[0];
    paths[market].reserve(fair.size());
    for (std::size_t bar = 0, seen = 0; bar < fair.size(); ++bar) {
      if (seen < prepared.bar.size() && prepared.bar[seen] == bar) ++seen;
      paths[market].push_back(path_point(histories[market], bar, fair[bar], prepared.summary.prior_log_odds,
                                         seen == 0 ? Running{} : running[seen - 1]));
    }
  };
  for_each_market(model, histories, raising(options), execution, follow);
  return paths;
}

}  // namespace pmbip
