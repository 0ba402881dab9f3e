// From the stages' answers to the records that users get.
#include <algorithm>
#include <cmath>

#include "pipeline/stages.hpp"
#include "support/logistic.hpp"

namespace pmbip {

double information_gain(double posterior_log_odds, double prior_log_odds) {
  // In terms of the outcome that the posterior favours, so that nothing overflows or cancels.
  const double after = std::abs(posterior_log_odds);
  const double before = posterior_log_odds < 0 ? -prior_log_odds : prior_log_odds;
  const double against = std::exp(-after);
  const double rest = std::log1p((std::exp(-std::abs(before)) - against) / (1 + against));
  return std::max(rest + std::max(-before, 0.0) - against / (1 + against) * (after - before), 0.0);
}

namespace detail {
namespace {

const Contract& contract_of(const Alone& own) { return own.summary.contract; }

std::vector<Standing> standings_of(std::span<const Alone> markets, std::span<const std::size_t> chosen) {
  std::vector<Standing> standings;
  standings.reserve(chosen.size());
  for (const std::size_t market : chosen) standings.push_back(markets[market].standing(market));
  return standings;
}

/// By Bayes' rule m_y = m P(y | prices) / P(y). The density m of the prices is the filter's, under the prior that it
/// starts from, or else the types'. The siblings change the posterior and leave m as it is.
double log_m1_given(const Alone& own, double log_bf) {
  const auto& [summary, marginals, outside] = own;
  const auto [prior, own_log_m1, own_log_bf] =
      std::isnan(summary.log_m1)
          ? std::array{summary.prior_log_odds, marginals.log_m[1], marginals.log_m[1] - marginals.log_m[0]}
          : std::array{summary.first_log_odds, summary.log_m1, summary.log_bf};
  if (log_bf == own_log_bf) return own_log_m1;
  return own_log_m1 + (log_probabilities(prior + log_bf)[1] - log_probabilities(prior + own_log_bf)[1]);
}

/// Equation (7) and what goes with it.
Evidence conclude(const Alone& own, const Answer& answer) {
  const auto& [summary, marginals, outside] = own;
  const double log_bf = marginals.log_m[1] - marginals.log_m[0] + (answer.posterior - own.standing(0).posterior);
  const double log_m1 = log_m1_given(own, log_bf);
  const auto [lower, upper] = answer.fair.interval();
  return {.posterior = sigmoid(answer.posterior),
          .posterior_log_odds = answer.posterior,
          .prior = sigmoid(summary.prior_log_odds),
          .prior_log_odds = summary.prior_log_odds,
          .last_price = summary.last_price,
          .last_log_odds = summary.last_log_odds,
          .fair_price = answer.fair.price(),
          .fair_lower = lower,
          .fair_upper = upper,
          .fair_variance = answer.fair.variance,
          .log_bf = log_bf,
          .log_bf_se = marginals.log_bf_se,
          .log_m1 = log_m1,
          .log_m0 = log_m1 - log_bf,
          .log_m1_se = marginals.log_m_se[1],
          .log_m0_se = marginals.log_m_se[0],
          .information_gain = information_gain(answer.posterior, summary.prior_log_odds),
          .pareto_k = marginals.pareto_k,
          .effective_size = marginals.effective_size,
          .elbo1 = marginals.elbo[1],
          .elbo0 = marginals.elbo[0],
          .evaluations = marginals.evaluations,
          .n_periods = summary.periods,
          .status = marginals.status | summary.status | answer.status};
}

}  // namespace

Evidence evidence_alone(const Alone& own) {
  const FairPrice& fair = own.summary.fair;
  return conclude(own, {fair, own.standing(0).posterior});
}

Forecast forecast_of(const Alone& own, const Answer& answer) {
  return {sigmoid(answer.forecast), answer.forecast, conclude(own, answer)};
}

std::vector<Forecast> forecasts_of(const Forecaster& forecaster, std::span<const Alone> markets,
                                   const Execution& execution) {
  std::vector<Forecast> forecasts(markets.size());
  const auto finish = [&](std::size_t market, const Answer& answer) {
    forecasts[market] = forecast_of(markets[market], answer);
  };
  const Groups events = sibling_events(forecaster.model, markets, contract_of);
  for_each_event(forecaster, events, static_cast<double>(markets.size()), after_filter(execution, markets.size()),
                 [&](Team& /*team*/, std::size_t event, Stages& stages) {
                   const std::span<const Answer> answers = stages.answer(standings_of(markets, events[event]));
                   for (std::size_t place = 0; place < answers.size(); ++place)
                     finish(events[event][place], answers[place]);
                 });
  Team(after_filter(execution, markets.size())).split(markets.size(), 200, [&](std::size_t market, std::size_t end) {
    for (const Stages stages(forecaster); market < end; ++market) {
      if (!events.holds(contract_of(markets[market]))) finish(market, stages.answer(markets[market].standing(market)));
    }
  });
  return forecasts;
}

std::vector<EventOutcome> distribution_of(const Forecaster& forecaster, std::span<const Alone> markets,
                                          const Execution& execution) {
  const Groups events = events_of(markets, contract_of);
  std::vector<std::vector<EventOutcome>> parts(events.size());
  for_each_event(forecaster, events, 2.0 * static_cast<double>(markets.size()), after_filter(execution, markets.size()),
                 [&](Team& /*team*/, std::size_t event, Stages& stages) {
                   parts[event] = stages.outcomes(standings_of(markets, events[event]));
                 });
  std::vector<EventOutcome> outcomes;
  for (const auto& part : parts) outcomes.insert(outcomes.end(), part.begin(), part.end());
  return outcomes;
}

EventSummaries summary_of(const Forecaster& forecaster, std::span<const Alone> markets, const EventQuery& query,
                          const Execution& execution) {
  require_valid(query);
  const Groups events = events_of(markets, contract_of);
  std::vector<EventSummaries> parts(events.size());
  for_each_event(forecaster, events, 2.0 * static_cast<double>(markets.size()), after_filter(execution, markets.size()),
                 [&](Team& /*team*/, std::size_t event, Stages& stages) {
                   stages.summarise(standings_of(markets, events[event]), query, parts[event]);
                 });
  return concatenate_summaries(parts);
}

}  // namespace detail
}  // namespace pmbip
