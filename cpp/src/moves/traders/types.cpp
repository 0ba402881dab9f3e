// A taker is a noise trader if either of two accounts fits: that its sides were tosses of a coin, or that anyone in its
// markets would have done as well. So its evidence is the weaker of the two tests (an intersection-union test).
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <vector>

#include "moves/traders/baseline.hpp"
#include "moves/traders/judge.hpp"
#include "moves/traders/mixture.hpp"

namespace pmbip::detail {
namespace {

/// A type tilts the law of a response r by exp(tilt r). These are a weak, a clear and a strong tilt.
constexpr std::array kTilts{0.4, 0.8, 1.6};
/// Before any trade is seen, there are 18 noise traders for each informed and each adversarial one.
constexpr double kPriorNoiseTraders = 18;
/// A taker whose record is too short to reach this z-score is not tested, which sharpens the others' tests (Tarone
/// 1990).
constexpr double kLeastReach = 3;

/// A sum of responses, and its variance for a noise trader.
struct Score {
  double sum = 0, variance = 0;

  [[nodiscard]] double z() const { return variance > 0 ? sum / std::sqrt(variance) : 0; }
};

/// Sums a taker's terms. Those of one market are over separate spans of time. Those of different markets of an event
/// may be one bet, so their standard deviations add, and the event's weight is such that repeating a bet changes
/// nothing.
template <class Term>
Score score_of(std::span<const Position> positions, float Bet::* response, const Term& term) {
  Score total;
  for (const Position position : positions) {
    double sum = 0, deviation = 0, count = 0, unit_deviation = 0;
    for (std::size_t i = 0; i < position.size();) {
      double n = 0, variances = 0, deviations = 0;
      for (const std::int32_t market = position[i].market; i < position.size() && position[i].market == market; ++i) {
        if (std::isnan(position[i].*response)) continue;
        const Score one = term(position[i], position[i].*response);
        sum += one.sum;
        variances += one.variance;
        deviations += std::sqrt(one.variance);
        ++n;
      }
      count += n;
      deviation += std::sqrt(variances + kCorrelation * (deviations * deviations - variances));
      unit_deviation += std::sqrt(n * design_effect(n));
    }
    const double weight = count > 0 ? count / (unit_deviation * unit_deviation) : 0;
    total.sum += weight * sum;
    total.variance += std::pow(weight * deviation, 2);
  }
  return total;
}

/// The largest z-score that any choice of sides could have given.
double reach_of(std::span<const Position> positions, float Bet::* response) {
  return score_of(positions, response, [](const Bet&, double value) { return Score{std::abs(value), value * value}; })
      .z();
}

/// Each taker's score for one response.
std::vector<Score> scores_of(const Records& records, std::size_t n_traders, float Bet::* response) {
  // Markets that settle early mostly settle one way, and then everyone on that side looks right.
  const Baseline baseline(records, response, {&Bet::level, &Bet::size, &Bet::is_yes}, 0);
  const auto against_coin = [](const Bet& /*bet*/, double value) { return Score{value, value * value}; };
  // With this blend of the realised and the expected variance, tails are sub-Gaussian under any skew (Delyon 2009).
  const auto against_others = [&](const Bet& bet, double value) {
    const double residual = value - baseline.expected(bet);
    return Score{residual, (residual * residual + 2 * baseline.variance(bet)) / 3};
  };
  std::vector<Score> scores(n_traders);
  for (std::size_t i = 0; i < n_traders; ++i) {
    const std::vector<Position> positions = records.positions(i);
    const Score relative = score_of(positions, response, against_others);
    const double absolute = score_of(positions, response, against_coin).z();
    const double weaker = std::clamp(relative.z(), std::min(absolute, 0.0), std::max(absolute, 0.0));
    scores[i] = {weaker * std::sqrt(relative.variance), relative.variance};
  }
  return scores;
}

/// Benjamini and Hochberg (1995). `q_value` holds each tested trader's p-value at first.
void adjust_p_values(std::vector<std::size_t> tested, std::span<TraderSummary> traders) {
  std::ranges::sort(tested, {}, [&](std::size_t i) { return traders[i].q_value; });
  double least = 1;
  for (std::size_t rank = tested.size(); rank > 0; --rank) {
    double& q_value = traders[tested[rank - 1]].q_value;
    q_value = least = std::min(least, q_value * static_cast<double>(tested.size()) / static_cast<double>(rank));
  }
}

struct Component {
  double price_tilt, outcome_tilt;
  double TraderSummary::* type;
};

std::vector<Component> components_of(bool has_outcomes) {
  std::vector<Component> components{{0, 0, &TraderSummary::p_noise}};
  for (const double size : kTilts) {
    for (const double tilt : {size, -size}) {
      const auto type = tilt > 0 ? &TraderSummary::p_informed : &TraderSummary::p_adversarial;
      components.push_back({tilt, 0, type});
      if (has_outcomes) components.insert(components.end(), {{0, tilt, type}, {tilt, tilt, type}});
    }
  }
  return components;
}

}  // namespace

void infer_types(const Records& records, std::span<TraderSummary> traders) {
  const std::vector<Score> prices = scores_of(records, traders.size(), &Bet::follow);
  const std::vector<Score> outcomes = scores_of(records, traders.size(), &Bet::result);
  const auto is_judged = [](const Bet& bet) { return !std::isnan(bet.follow) || !std::isnan(bet.result); };

  std::vector<std::size_t> regulars, tested;
  for (std::size_t i = 0; i < traders.size(); ++i) {
    TraderSummary& trader = traders[i];
    const std::vector<Position> positions = records.positions(i);
    for (const Position position : positions) trader.n_events += std::ranges::any_of(position, is_judged);
    // The two responses cover separate spans of time, so they are uncorrelated. The best of three tests costs a
    // factor 3.
    const Score both{prices[i].sum + outcomes[i].sum, prices[i].variance + outcomes[i].variance};
    const double n_tests = prices[i].variance > 0 && outcomes[i].variance > 0 ? 3 : 1;
    trader.z_score = std::ranges::max({prices[i].z(), outcomes[i].z(), both.z()}, {}, [](double z) { return z * z; });
    if (trader.n_events < kLeastEventsToFlag) continue;
    regulars.push_back(i);
    if (std::hypot(reach_of(positions, &Bet::follow), reach_of(positions, &Bet::result)) < kLeastReach) continue;
    trader.q_value = n_tests * std::erfc(std::abs(trader.z_score) / std::numbers::sqrt2);
    tested.push_back(i);
  }
  adjust_p_values(tested, traders);

  const auto components = components_of(std::ranges::any_of(outcomes, [](Score score) { return score.variance > 0; }));
  std::vector<double> prior_counts(components.size(), 2 / static_cast<double>(components.size() - 1));
  prior_counts[0] = kPriorNoiseTraders;
  const auto log_ratio = [](Score score, double tilt) { return tilt * (score.sum - tilt * score.variance / 2); };
  const auto log_likelihood = [&](std::size_t i, std::span<double> values) {
    for (std::size_t k = 0; k < values.size(); ++k) {
      values[k] = log_ratio(prices[i], components[k].price_tilt) + log_ratio(outcomes[i], components[k].outcome_tilt);
    }
  };
  EmpiricalPrior mixture(log_likelihood, regulars, prior_counts);
  for (std::size_t i = 0; i < traders.size(); ++i) {
    const std::span<const double> probabilities = mixture.posterior(i);
    for (std::size_t k = 0; k < components.size(); ++k) traders[i].*components[k].type += probabilities[k];
  }
}

}  // namespace pmbip::detail
