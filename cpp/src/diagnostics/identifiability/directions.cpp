// The filter gives a fair move's size, whatever the outcome. The types give its direction the log odds a = log(f_1 /
// f_0) under YES, and -a under NO. Given the past and its size, a move is therefore one toss of a biased coin, and the
// divergences are those of two Bernoulli laws. At the truth's own parameters, KL = a tanh(a / 2).
#include "diagnostics/identifiability/directions.hpp"

#include <algorithm>
#include <cmath>

#include "diagnostics/identifiability/conditions.hpp"
#include "diagnostics/identifiability/error_rate.hpp"
#include "diagnostics/identifiability/lasting.hpp"
#include "pipeline/markets.hpp"
#include "pmbip/simulate.hpp"
#include "support/logistic.hpp"

namespace pmbip::detail {
namespace {

/// A design's gap averages over about this many simulated periods, in at least kFewestHistories.
constexpr std::size_t kSimulatedPeriods = 50'000;
constexpr std::size_t kFewestHistories = 4;

/// One fair move, with its log(f_1 / f_0) at the true parameters and at the model's.
struct Toss {
  double move;
  double truth;
  double model;
};

class Tosser {
 public:
  /// An empty `theta` stands for the model's own.
  Tosser(const Model& model, std::span<const double> theta)
      : model_(model),
        own_(model.parameters_at({}, 1)),
        truth_(theta.empty() ? own_ : std::vector(theta.begin(), theta.end())),
        truth_is_own_(truth_ == own_),
        tilt_(price_model(model).common_tilt(model)) {}

  [[nodiscard]] std::vector<std::vector<Toss>> tosses(std::span<const History> histories, std::span<MarketState> states,
                                                      Team& team) const {
    std::vector<std::vector<Toss>> markets(histories.size());
    price_model(model_).take_bars(model_, histories, states, team, [&](const MarketPeriod& next) {
      const double modelled = tilt_ ? *tilt_ * next.period.move : log_ratio(own_, next.period);
      markets[next.market].push_back(
          {next.period.move, truth_is_own_ ? modelled : log_ratio(truth_, next.period), modelled});
    });
    return markets;
  }

  [[nodiscard]] Gap gap(const Separation& separation) const { return {separation, truth_, own_}; }

 private:
  [[nodiscard]] double log_ratio(std::span<const double> theta, const Period& period) const {
    const auto [no, yes] = solve_at(model_.layout(), theta, {&period, 1}).log_m;
    return period.move == 0 ? 0 : yes - no;
  }

  const Model& model_;
  std::vector<double> own_, truth_;
  bool truth_is_own_;
  std::optional<double> tilt_;
};

/// A wrong outcome's odds on the direction that came, as a multiple of the model's for the right one. At 1 it would
/// imitate the truth.
double rival_factor(const GapOptions& options) {
  if (options.whole_support && options.tilt_se > 0) return 1;
  return std::min(kPlausibleDeviations * options.tilt_se - 1, 1.0);
}

/// The tosses may be those of several histories, of so many periods each.
Separation separate(std::span<const Toss> tosses, std::size_t periods, const GapOptions& options, std::uint64_t seed,
                    Team& team) {
  const double factor = rival_factor(options);
  const double share = 1 / static_cast<double>(std::max<std::size_t>(tosses.size(), 1));
  Separation found;
  double distance = 0;
  double radius = 0;
  double largest_ratio = 0;
  for (const Toss& toss : tosses) {
    const auto [against, toward] = log_probabilities(toss.truth);
    const double rival = factor * toss.model;
    const auto [rival_against, rival_toward] =
        rival == -toss.truth ? std::array{toward, against} : log_probabilities(rival);
    const double lean = 2 * std::exp(toward) - 1;
    const double ratio_toward = toward - rival_toward;
    const double ratio_against = against - rival_against;
    found.kl_at_truth += share * lean * toss.truth;
    found.gap += share * std::max(((1 + lean) * ratio_toward + (1 - lean) * ratio_against) / 2, 0.0);
    found.informativeness += share * 2 * lean * toss.move;
    found.clean_share += toss.truth * toss.move > 0 && rival * toss.move < 0 ? share : 0;
    // The integral of the root of the product, with each probability as exp(+-a / 2) / (2 cosh(a / 2)).
    const auto log_overlap = log_probabilities(0.5 * (toss.truth + rival));
    distance += std::max(log_overlap[1] - 0.5 * (toward + rival_toward), 0.0);
    radius = std::max(radius, std::abs(toss.move));
    largest_ratio = std::max({largest_ratio, std::abs(ratio_toward), std::abs(ratio_against)});
  }
  found.identifiable = found.gap > 0 && factor < 0 && options.direction_is_known;
  found.two_sided = found.gap > 0 && factor < 0 ? 1 : 0;
  found.error_bound = std::exp(-distance * share * static_cast<double>(periods));
  if (found.gap == 0) {
    found.mechanism = found.kl_at_truth == 0 ? Mechanism::confounding : Mechanism::mimicry;
  } else {
    found.radius = radius;
    found.ratio_bound = largest_ratio;
    set_printed_bounds(periods, 0, found);
  }
  if (options.n_simulations == 0 || tosses.empty()) return found;

  const auto draw = [&](std::size_t first, std::size_t horizon, Random& random) {
    const std::size_t history = random() % (tosses.size() / periods);
    double log_bf = 0;
    for (std::size_t t = 0; t < horizon; ++t) {
      const Toss& toss = tosses[history * periods + (first + t) % periods];
      log_bf += random.uniform() < sigmoid(toss.truth) ? toss.model : -toss.model;
    }
    return log_bf;
  };
  simulate_error(draw, periods, options, seed, found, team);
  return found;
}

}  // namespace

Gap gap_of_design(const Truth& truth, std::span<const Period> periods, const GapOptions& gap_options,
                  std::uint64_t seed, Team& team) {
  std::vector<double> volume(periods.size());
  std::ranges::transform(periods, volume.begin(), &Period::volume);
  const std::vector<double> zeros(volume.size());
  std::vector<Column> columns;
  for (const Covariate& covariate : truth.model.spec().covariates) columns.push_back({covariate.name, zeros});
  const std::array<std::int64_t, 2> offsets{0, std::ssize(volume)};
  const Design design{volume, offsets, {&truth.outcome, 1}, {zeros.data(), 1}, truth.theta, columns};

  std::vector<std::vector<double>> paths(std::max(kSimulatedPeriods / volume.size(), kFewestHistories));
  std::vector<History> histories;
  for (std::vector<double>& path : paths) {
    path = simulate(truth.model, design, derive(seed, histories.size()), {.threads = 1});
    histories.push_back({.volume = volume, .log_odds = path, .covariates = columns});
    team.check();
  }
  const Tosser tosser(truth.model, truth.theta);
  std::vector<MarketState> states(histories.size());
  std::vector<Toss> all;
  for (std::vector<Toss>& tosses : tosser.tosses(histories, states, team)) {
    tosses.resize(volume.size());  // A settled market has no reading where it has no volume.
    all.insert(all.end(), tosses.begin(), tosses.end());
  }
  return tosser.gap(separate(all, volume.size(), gap_options, seed, team));
}

void gaps_of_histories(const Model& model, std::span<const History> histories, std::span<const double> theta,
                       const GapOptions& gap_options, const Options& options, const Execution& execution,
                       std::span<Identifiability> results) {
  const Tosser tosser(model, theta);
  const Answers answers(model, theta.empty() ? histories : histories.first(0), options, execution);
  for_each_valid_run(model, histories, options, execution, [&](Team& team, std::size_t first, auto run) {
    std::vector<MarketState> states(run.size());
    const std::vector<std::vector<Toss>> markets = tosser.tosses(run, states, team);
    for (std::size_t i = 0; i < run.size(); ++i) {
      if (run[i].bars() == 0) continue;
      Marginals marginals;
      for (const Toss& toss : markets[i]) marginals.log_m[1] += toss.truth;
      Separation separation = separate(markets[i], markets[i].size(), gap_options, options.seed, team);
      if (theta.empty()) require_lasting_moves(model.spec().filter, run[i], separation);
      const Evidence evidence = answers(first + i, {price_model(model).summarise(states[i], {}), marginals});
      results[first + i] = {
          evidence, evidence.log_bf >= 0 ? 1 : 0, tosser.gap(separation), {separation.gap, separation.gap}};
    }
  });
}

}  // namespace pmbip::detail
