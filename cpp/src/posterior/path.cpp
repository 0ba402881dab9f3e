// The posterior after every bar.
#include <algorithm>

#include "market/known.hpp"
#include "market/markets.hpp"
#include "pmbip/posterior.hpp"
#include "posterior/causal.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// log BF and its error after each period.
struct Running {
  std::vector<double> log_bf, error;
};

Running run_particles(const Model& model, const Prepared& prepared, const Options& options, Team& team) {
  const std::vector<FastPeriod> periods = narrow(prepared.periods);
  Running running{std::vector<double>(periods.size()), std::vector<double>(periods.size())};
  std::array log_m{running.log_bf, running.log_bf};
  std::array<Particles, 2> by_outcome = causal_particles(model, options);
  double error = 0;
  for (std::size_t seen = 0; seen < periods.size();) {
    const std::size_t next = std::min(periods.size(), seen + 1 + seen / 8);
    for (const int y : {0, 1}) {
      advance_causally(by_outcome[y], model.layout(), Periods(periods).first(next), team, &log_m[y][seen]);
    }
    for (; seen < next; ++seen) running.error[seen] = error;
    running.error[next - 1] = error = combine(by_outcome).log_bf_se;
  }
  std::ranges::transform(log_m[1], log_m[0], running.log_bf.begin(), std::minus{});
  return running;
}

PathPoint path_point(const History& history, std::size_t bar, const FairPrice& fair, double prior, double log_bf,
                     double error) {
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
          .fair_variance = fair.variance};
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
        paths[market].push_back(path_point(history, bar, fair[bar], prior, tilt * (fair[bar].log_odds - first), 0));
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
    const Running running =
        known ? Running{known->running_log_bf(prepared.periods), std::vector<double>(prepared.periods.size())}
              : run_particles(model, prepared, options, team);
    const std::vector<FairPrice> fair = trace_fair_prices(model.spec().filter, histories.subspan(market, 1), team)[0];
    paths[market].reserve(fair.size());
    for (std::size_t bar = 0, seen = 0; bar < fair.size(); ++bar) {
      if (seen < prepared.bar.size() && prepared.bar[seen] == bar) ++seen;
      paths[market].push_back(path_point(histories[market], bar, fair[bar], prepared.summary.prior_log_odds,
                                         seen == 0 ? 0 : running.log_bf[seen - 1],
                                         seen == 0 ? 0 : running.error[seen - 1]));
    }
  };
  for_each_market(model, histories, raising(options), execution, follow);
  return paths;
}

}  // namespace pmbip
