// Each period's move against the model's forecast of it.
#include <algorithm>
#include <bit>
#include <cmath>

#include "data/trades.hpp"
#include "diagnostics/checks/sums.hpp"
#include "paper/inference/smc.hpp"
#include "paper/model/laws.hpp"
#include "pipeline/markets.hpp"
#include "pipeline/stages.hpp"
#include "prices/grid.hpp"
#include "prices/outlook.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// How many moves stand for the law of a period under a model's types.
constexpr double kDraws = 127;
constexpr double kTailShare = 0.01;
/// Off any grid, a move counts as undone if the price returns to within half of this.
constexpr double kNominalTick = 0.005;
constexpr double kNanosecondsABar = 1500;

/// Periods that start within 2 points of 0 or 1 are left out: prices stop there, and a tick is a large move in
/// log-odds.
bool is_at_edge(double log_odds) { return std::abs(log_odds) > 3.9; }

/// The coarsest of the usual grids that holds every price, or 0.
double grid_of(const History& history) {
  for (const double steps : {100.0, 200.0, 1000.0}) {
    std::size_t bar = 0;
    while (bar < history.bars() && std::abs(std::remainder(history.price_at(bar) * steps, 1.0)) < 1e-3) ++bar;
    if (bar == history.bars()) return 1 / steps;
  }
  return 0;
}

/// A stream that belongs to the history, wherever it stands in a batch.
Random random_of(const History& history, std::uint64_t seed) {
  for (const double level : history.log_odds.empty() ? history.price : history.log_odds) {
    seed = derive(seed, std::bit_cast<std::uint64_t>(level));
  }
  return Random(seed);
}

/// Takes one market's periods in order.
class Checker {
 public:
  Checker(const History& history, std::uint64_t seed) : grid(grid_of(history)), random(random_of(history, seed)) {}

  double grid;
  Random random;
  CheckSums sums;

  /// A period from the price `start` to `end`, below which the forecast has the probability `below`. between(low, high)
  /// is its probability of a range of prices.
  template <class Between>
  void add(double start, double end, double below, const Between& between) {
    const double direction = 2 * below - 1;
    const double rank = std::abs(direction);
    sums.ranks[std::min(static_cast<std::size_t>(rank * kRankBins), kRankBins - 1)] += 1;
    sums.tails.add(rank > 1 - kTailShare, kTailShare);
    sums.direction.add(direction, last_direction_);
    sums.clustering.add(rank - 0.5, last_rank_ - 0.5);

    const double reach = 0.5 * (grid > 0 ? grid : kNominalTick);
    if (std::abs(start - last_start_) > reach)
      sums.reversals.add(std::abs(end - last_start_) < reach, between(last_start_ - reach, last_start_ + reach));
    last_direction_ = direction;
    last_rank_ = rank;
    last_start_ = start;
  }

  /// The next period has none before it to compare with.
  void skip() {
    last_direction_ = 0;
    last_rank_ = 0.5;
    last_start_ = kUnknown;
  }

 private:
  double last_direction_ = 0, last_rank_ = 0.5, last_start_ = kUnknown;
};

/// Each period is the usual gap between bars, and starts at the first bar that the period before has not passed.
CheckSums check_prices(const Regressions& regressions, const History& history, std::span<const Belief> beliefs,
                       std::span<const PathPoint> path, std::uint64_t seed) {
  Checker checker(history, seed);
  const std::vector<double> times = bar_times(history, has_times(history));
  const Schedule schedule = Schedule().note(history);
  Activity activity;
  for (std::size_t bar = 1, later = 0; bar < history.bars(); bar = later) {
    activity.take(history, static_cast<std::size_t>(activity.bars), bar + 1);
    const Outlook outlook{activity, beliefs[bar], path[bar].fair_price, schedule};
    const double gap = outlook.gap();
    later = later_bar(times, bar, gap, gap);
    if (later == history.bars()) break;
    const double end = history.price_at(later);
    if (later == bar || times[later] < times[bar] + 0.9 * gap) ++later;
    if (is_at_edge(history.log_odds_at(bar))) {
      checker.skip();
      continue;
    }
    // That the history goes on shows that the market was not settled. A price's rank is drawn from those of its tick.
    const PriceDistribution forecast = outlook.while_open(regressions.suited_to(activity), gap);
    const PriceGrid grid(forecast.last_price, forecast.tick);
    const double below =
        1 - forecast.above(grid.price(grid.nearest(end))) - checker.random.uniform() * forecast.at(end);
    checker.add(activity.price, end, below,
                [&](double low, double high) { return forecast.above(low) - forecast.above(high); });
  }
  return checker.sums;
}

/// Moves in log-odds that stand for the law of a period.
struct SampledForecast {
  std::vector<double> moves;

  [[nodiscard]] double count_below(double limit) const {
    return static_cast<double>(std::ranges::count_if(moves, [limit](double move) { return move < limit; }));
  }
};

/// Draws the next move at particles that have seen only the earlier periods, chosen by systematic resampling.
void draw_moves(const Layout& model, const Smc& smc, double prior_log_odds, const Period& period, Random& random,
                SampledForecast& forecast) {
  std::vector<double> theta(model.rows());
  std::vector<TypeLaw> laws(model.types.size());
  forecast.moves.clear();
  double due = random.uniform();
  for (const int y : {0, 1}) {
    const Particles& particles = smc.particles[y];
    const auto log_weights = Eigen::ArrayXd::Map(particles.log_weight.data(), std::ssize(particles.log_weight));
    Eigen::ArrayXd counts = (log_weights - log_weights.maxCoeff()).exp();
    counts *= kDraws * sigmoid((2 * y - 1) * (prior_log_odds + smc.log_bf())) / counts.sum();
    for (std::size_t i = 0; i < particles.log_weight.size(); ++i) {
      due += counts[static_cast<Eigen::Index>(i)];
      if (due < 1) continue;
      for (std::size_t row = 0; row < theta.size(); ++row) theta[row] = particles.theta.at(row, i);
      type_laws_at(model, theta, period, laws);
      const auto copies = static_cast<int>(due);
      due -= copies;
      for (int copy = 0; copy < copies; ++copy) forecast.moves.push_back(draw_move(model, theta, laws, y, random));
    }
  }
}

CheckSums check_types(const Layout& model, const History& history, const Prepared& prepared, const Options& options,
                      Team& team) {
  Checker checker(history, options.seed);
  const std::vector<FastPeriod> periods = narrow(prepared.periods);
  const MarketTarget target(model, periods);
  Smc smc(target, options.n_particles, checker.random());
  SampledForecast forecast;
  const auto check_next = [&](bool /*renewed*/) {
    const std::size_t t = smc.observations();
    if (t == periods.size()) return;
    const double to = history.log_odds_at(prepared.bar[t]);
    const double from = to - prepared.periods[t].move;
    if (is_at_edge(from)) return checker.skip();
    draw_moves(model, smc, prepared.summary.prior_log_odds, prepared.periods[t], checker.random, forecast);
    const auto below = [&](double price) { return forecast.count_below(price_to_log_odds(price) - from); };
    const auto draws = static_cast<double>(forecast.moves.size());
    // A price on a grid stands for its whole tick. With the second draw, one more move from the law has a uniform rank.
    const double count = checker.grid > 0 ? below(sigmoid(to) + checker.grid * (checker.random.uniform() - 0.5))
                                          : forecast.count_below(to - from);
    checker.add(sigmoid(from), sigmoid(to), (count + checker.random.uniform()) / (draws + 1),
                [&](double low, double high) { return (below(high) - below(low)) / draws; });
  };
  check_next(false);
  smc.advance(target, team, check_next);
  return checker.sums;
}

}  // namespace

ModelCheck check_model(const Model& model, std::span<const History> histories, double level, const Options& options,
                       const Execution& execution) {
  return check_model(Forecaster{.model = model, .options = options}, histories, level, execution);
}

ModelCheck check_model(const Forecaster& forecaster, std::span<const History> histories, double level,
                       const Execution& execution) {
  require(level > 0 && level < 1, "level must lie in (0, 1), not ", level);
  const Model& model = forecaster.model;
  const Options& options = forecaster.options;
  std::vector<CheckSums> sums(histories.size());
  if (price_model(model).filters_prices()) {
    validate(histories, model.spec().covariates);
    // The fair price does not depend on the trader types, so the default's stand in for them.
    const FairPriceFilter& venue = model.spec().filter;
    const auto paths = posterior_path(Model::market().with_filter(venue), histories, options, execution);
    const Regressions regressions(forecaster.price_terms);
    Team team(execution);
    team.for_each(histories.size(), kNanosecondsABar * mean_bars(histories), [&](std::size_t market) {
      const std::vector<Belief> beliefs = std::move(trace_beliefs(venue, histories.subspan(market, 1), team)[0]);
      sums[market] = check_prices(regressions, histories[market], beliefs, paths[market], options.seed);
    });
  } else {
    std::vector<History> storage;
    for_each_market(model, with_priors(forecaster, histories, storage), raising(options), execution,
                    [&](Team& team, std::size_t market, const Prepared& prepared) {
                      sums[market] = check_types(model.layout(), histories[market], prepared, options, team);
                    });
  }
  ModelCheck result;
  CheckSums total;
  for (const CheckSums& market : sums) {
    result.markets.push_back(market.conclude(level));
    total += market;
  }
  result.set = total.conclude(level);
  return result;
}

}  // namespace pmbip
