// From marginal likelihoods to the posterior, its information and its status.
#include <algorithm>
#include <cmath>

#include "market/solve.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

Evidence detail::conclude(const Summary& summary, const Marginals& marginals) {
  const double log_bf = marginals.log_m[1] - marginals.log_m[0];
  const double prior_log_odds = summary.prior_log_odds;
  std::array<double, 2> log_m = marginals.log_m;
  if (!std::isnan(summary.calibrated_log_m1)) {
    // The filter gives the density m of the prices, and the types give the outcome's posterior. By Bayes' rule
    // m_y = m P(y | prices) / P(y), under the prior that the filter starts from.
    const auto log_yes = [&](double move) { return log_probabilities(summary.first_log_odds + move)[1]; };
    log_m[1] =
        summary.calibrated_log_m1 + (log_bf == summary.fair_move ? 0 : log_yes(log_bf) - log_yes(summary.fair_move));
    log_m[0] = log_m[1] - log_bf;
  }
  const auto [lower, upper] = summary.fair.interval();
  return {.posterior = sigmoid(prior_log_odds + log_bf),
          .posterior_log_odds = prior_log_odds + log_bf,
          .prior = sigmoid(prior_log_odds),
          .prior_log_odds = prior_log_odds,
          .last_price = summary.last_price,
          .last_log_odds = summary.last_log_odds,
          .fair_price = summary.fair.price(),
          .fair_lower = lower,
          .fair_upper = upper,
          .fair_variance = summary.fair.variance,
          .log_bf = log_bf,
          .log_bf_se = marginals.log_bf_se,
          .log_m1 = log_m[1],
          .log_m0 = log_m[0],
          .log_m1_se = marginals.log_m_se[1],
          .log_m0_se = marginals.log_m_se[0],
          .information_gain = information_gain(prior_log_odds + log_bf, prior_log_odds),
          .pareto_k = marginals.pareto_k,
          .effective_size = marginals.effective_size,
          .elbo1 = marginals.elbo[1],
          .elbo0 = marginals.elbo[0],
          .evaluations = marginals.evaluations,
          .n_periods = summary.periods,
          .status = marginals.status | summary.status};
}

Evidence detail::invalid_evidence() {
  return conclude({}, {{NAN, NAN}, {NAN, NAN}, {NAN, NAN}, NAN, NAN, 0, Doubt::invalid, NAN});
}

double information_gain(double posterior_log_odds, double prior_log_odds) {
  const auto [no, yes] = log_probabilities(posterior_log_odds);
  const auto [prior_no, prior_yes] = log_probabilities(prior_log_odds);
  return std::max(std::exp(yes) * (yes - prior_yes) + std::exp(no) * (no - prior_no), 0.0);
}

}  // namespace pmbip
