// From marginal likelihoods to the posterior, its information and its status.
#include <algorithm>
#include <cmath>

#include "market/solve.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

Evidence detail::conclude(double prior_log_odds, double last_log_odds, std::size_t periods, bool lacks_volume,
                          const Marginals& marginals) {
  const double log_bf = marginals.log_m[1] - marginals.log_m[0];
  unsigned status = marginals.status;
  if (periods == 0 && status != Doubt::invalid) status |= Doubt::no_moves;
  if (lacks_volume) status |= Doubt::no_volume;
  return {.posterior = sigmoid(prior_log_odds + log_bf),
          .posterior_log_odds = prior_log_odds + log_bf,
          .prior = sigmoid(prior_log_odds),
          .prior_log_odds = prior_log_odds,
          .last_price = sigmoid(last_log_odds),
          .last_log_odds = last_log_odds,
          .log_bf = log_bf,
          .log_bf_se = marginals.log_bf_se,
          .log_m1 = marginals.log_m[1],
          .log_m0 = marginals.log_m[0],
          .log_m1_se = marginals.log_m_se[1],
          .log_m0_se = marginals.log_m_se[0],
          .information_gain = information_gain(prior_log_odds + log_bf, prior_log_odds),
          .pareto_k = marginals.pareto_k,
          .elbo1 = marginals.elbo[1],
          .elbo0 = marginals.elbo[0],
          .evaluations = marginals.evaluations,
          .n_periods = periods,
          .status = status};
}

Evidence detail::conclude(const History& history, const Prepared& prepared, const Marginals& marginals) {
  Evidence evidence = conclude(history.prior_log_odds(), history.log_odds_at(history.bars() - 1),
                               prepared.periods.size(), prepared.lacks_volume, marginals);
  evidence.last_price = history.price_at(history.bars() - 1);
  return evidence;
}

Evidence detail::invalid_evidence() {
  return conclude(NAN, NAN, 0, false, {{NAN, NAN}, {NAN, NAN}, {NAN, NAN}, NAN, NAN, 0, Doubt::invalid});
}

double information_gain(double posterior_log_odds, double prior_log_odds) {
  const auto [no, yes] = log_probabilities(posterior_log_odds);
  const auto [prior_no, prior_yes] = log_probabilities(prior_log_odds);
  return std::max(std::exp(yes) * (yes - prior_yes) + std::exp(no) * (no - prior_no), 0.0);
}

}  // namespace pmbip
