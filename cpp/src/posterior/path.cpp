// The posterior after every bar.
#include <algorithm>

#include "market/markets.hpp"
#include "pmbip/posterior.hpp"
#include "posterior/causal.hpp"

namespace pmbip {

using namespace detail;

namespace {

std::vector<PathPoint> follow(const Model& model, const History& history, const Prepared& prepared,
                              const Options& options, Team& team) {
  const std::vector<FastPeriod> periods = narrow(prepared.periods);

  // All three are indexed by the number of periods seen.
  std::vector<double> error(periods.size() + 1, 0.0);
  std::array log_m{error, error};
  std::array<Particles, 2> by_outcome = causal_particles(model, options);
  for (std::size_t seen = 0; seen < periods.size();) {
    const std::size_t next = std::min(periods.size(), seen + 1 + seen / 8);
    for (const int y : {0, 1})
      advance_causally(by_outcome[y], model.layout(), Periods(periods).first(next), team, &log_m[y][seen + 1]);
    for (; seen < next; ++seen) error[seen + 1] = error[seen];
    error[next] = combine(by_outcome).log_bf_se;
  }

  const double prior = history.prior_log_odds();
  std::vector<PathPoint> path(history.bars());
  for (std::size_t bar = 0, seen = 0; bar < path.size(); ++bar) {
    if (seen < periods.size() && prepared.bar[seen] == bar) ++seen;
    const double log_bf = log_m[1][seen] - log_m[0][seen];
    path[bar] = {.price = history.price_at(bar),
                 .log_odds = history.log_odds_at(bar),
                 .posterior = sigmoid(prior + log_bf),
                 .posterior_log_odds = prior + log_bf,
                 .log_bf = log_bf,
                 .log_bf_se = error[seen],
                 .information_gain = information_gain(prior + log_bf, prior)};
  }
  return path;
}

}  // namespace

std::vector<std::vector<PathPoint>> posterior_path(const Model& model, std::span<const History> histories,
                                                   const Options& options, const Execution& execution) {
  std::vector<std::vector<PathPoint>> paths(histories.size());
  for_each_market(model, histories, raising(options), execution,
                  [&](Team& team, std::size_t market, const Prepared& prepared) {
                    paths[market] = follow(model, histories[market], prepared, options, team);
                  });
  return paths;
}

}  // namespace pmbip
