// Each period's move against the model's forecast of it.
#include <algorithm>
#include <bit>
#include <cmath>

#include "data/trades.hpp"
#include "diagnostics/checks/forecast.hpp"
#include "diagnostics/checks/sums.hpp"
#include "fair/steps.hpp"
#include "paper/inference/smc.hpp"
#include "paper/model/laws.hpp"
#include "paper/model/parts.hpp"
#include "pipeline/markets.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// How many moves stand for the law of a period under a model's types.
constexpr double kDraws = 127;
constexpr double kTailShare = 0.01;
/// Off any grid, a move counts as undone if the price returns to within half of this.
constexpr double kNominalTick = 0.005;
constexpr double kNanosecondsABar = 700;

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
  Checker(const History& history, std::uint64_t seed) : grid_(grid_of(history)), random_(random_of(history, seed)) {}

  Random& random() { return random_; }
  [[nodiscard]] const CheckSums& sums() const { return sums_; }

  /// A period from the log-odds `from` to `to`, whose surprise, given its size, had a sign with the mean `lean`.
  template <class Forecast>
  void add(const Forecast& forecast, double from, double to, double lean) {
    const double start = sigmoid(from);
    // A price on a grid stands for its whole cell, so its rank is drawn from the cell's.
    const double end = sigmoid(to);
    const double drawn = grid_ > 0 ? price_to_log_odds(end + grid_ * (random_.uniform() - 0.5)) : to;
    const double signed_rank = 2 * forecast.below(drawn - from) - 1;
    const double rank = std::abs(signed_rank);
    sums_.ranks[std::min(static_cast<std::size_t>(rank * kRankBins), kRankBins - 1)] += 1;
    sums_.tails.add(rank > 1 - kTailShare, kTailShare);

    const double direction = signed_rank - rank * lean;
    sums_.direction.add(direction, last_direction_);
    sums_.clustering.add(rank - 0.5, last_rank_ - 0.5);

    const double reach = 0.5 * (grid_ > 0 ? grid_ : kNominalTick);
    if (std::abs(start - last_start_) > reach) {
      const double probability = forecast.between(price_to_log_odds(last_start_ - reach) - from,
                                                  price_to_log_odds(last_start_ + reach) - from);
      sums_.reversals.add(std::abs(end - last_start_) < reach, probability);
    }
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
  double grid_;
  Random random_;
  CheckSums sums_;
  double last_direction_ = 0, last_rank_ = 0.5, last_start_ = kUnknown;
};

CheckSums check_filter(const FairPriceFilter& venue, const History& history, std::span<const SymmetricLaw> laws,
                       std::uint64_t seed) {
  Checker checker(history, seed);
  FilterForecast forecast{std::vector<FilterComponent>(kKinds)};
  for_each_step(venue, history, [&](const TracedStep& step) {
    // With no trade or tight quote, a bar is a reading only because it moved, and the law is not meant for that.
    if (step.reading.fresh < 0.5 || is_at_edge(step.before.origin + step.before.reading)) return checker.skip();
    const Prediction<double>& law = step.forecast;
    const FilterState<double>& before = step.before;
    for (std::size_t k = 0; k < kKinds; ++k) {
      const double variance = law.variance(k);
      forecast.components[k] = {law.odds[k] / law.total_odds(), law.mean() - before.reading, std::sqrt(variance),
                                &laws[k]};
    }
    forecast.lean = 2 * sigmoid(before.origin + before.fair()) - 1;
    checker.add(forecast, before.origin + before.reading, before.origin + step.after.reading,
                forecast.lean * std::tanh(0.5 * std::abs(step.after.reading - law.mean())));
  });
  return checker.sums();
}

/// Draws the next move at particles that have seen only the earlier periods, chosen by systematic resampling.
void draw_moves(const Layout& model, const Smc& smc, double prior_log_odds, const Period& period, Random& random,
                SampledForecast& forecast) {
  std::vector<double> theta(model.rows());
  std::vector<TypeLaw> laws(model.types.size());
  forecast.moves.clear();
  forecast.jitter = random.uniform();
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
  Smc smc(target, options.n_particles, checker.random()());
  SampledForecast forecast;
  const auto check_next = [&](bool /*renewed*/) {
    const std::size_t t = smc.observations();
    if (t == periods.size()) return;
    const double to = history.log_odds_at(prepared.bar[t]);
    const double from = to - prepared.periods[t].move;
    if (is_at_edge(from)) return checker.skip();
    draw_moves(model, smc, prepared.summary.prior_log_odds, prepared.periods[t], checker.random(), forecast);
    checker.add(forecast, from, to, 0);
  };
  check_next(false);
  smc.advance(target, team, check_next);
  return checker.sums();
}

}  // namespace

ModelCheck check_model(const Model& model, std::span<const History> histories, double level, const Options& options,
                       const Execution& execution) {
  require(level > 0 && level < 1, "level must lie in (0, 1), not ", level);
  std::vector<CheckSums> sums(histories.size());
  if (price_model(model).filters_prices()) {
    validate(histories, model.spec().covariates);
    std::vector<SymmetricLaw> laws;
    for (std::size_t k = 0; k < kKinds; ++k) laws.emplace_back(StudentNoise<double>(degrees_of_freedom(k)));
    Team(execution).for_each(histories.size(), kNanosecondsABar * mean_bars(histories), [&](std::size_t market) {
      sums[market] = check_filter(model.spec().filter, histories[market], laws, options.seed);
    });
  } else {
    for_each_market(model, histories, raising(options), execution,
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
