// The pipeline over whole histories, as of their last bars.
#include <algorithm>
#include <stdexcept>

#include "pipeline/later_prices.hpp"
#include "pipeline/markets.hpp"
#include "pipeline/outside.hpp"
#include "pipeline/stages.hpp"

namespace pmbip {

using namespace detail;

namespace {

void read(const Forecaster& forecaster, std::span<const History> histories, const Execution& execution,
          const AloneUse& use) {
  std::vector<History> storage;
  const AloneUse with_outside = [&](std::size_t market, const Alone& own) {
    use(market, {own.summary, own.marginals, outside_adjustment(forecaster.outside, histories[market])});
  };
  read_alone(forecaster.model, with_priors(forecaster, histories, storage), forecaster.options, execution,
             forecaster.outside.empty() ? use : with_outside);
}

std::vector<Alone> read(const Forecaster& forecaster, std::span<const History> histories, const Execution& execution) {
  std::vector<Alone> markets(histories.size());
  read(forecaster, histories, execution, [&](std::size_t market, const Alone& own) { markets[market] = own; });
  return markets;
}

}  // namespace

std::span<const History> detail::with_priors(const Forecaster& forecaster, std::span<const History> histories,
                                             std::vector<History>& storage) {
  if (!forecaster.outcome_prior.probability && !forecaster.outcome_prior.column) return histories;
  storage.assign(histories.begin(), histories.end());
  for (History& history : storage) history.prior = forecaster.prior_for(history.prior);
  return storage;
}

std::optional<double> Forecaster::prior_for(std::optional<double> given) const {
  if (given) return given;
  if (outcome_prior.column) {
    throw std::invalid_argument("the model takes its priors from the column '" + *outcome_prior.column +
                                "', so each history needs a prior");
  }
  return outcome_prior.probability;
}

Forecast Forecaster::forecast(const Evidence& evidence) const {
  const double log_odds = anchor(evidence.posterior_log_odds, evidence.last_log_odds);
  return {sigmoid(log_odds), log_odds, evidence};
}

std::vector<Forecast> Forecaster::predict(std::span<const History> histories, const Execution& execution) const {
  if (std::ranges::any_of(histories, [](const History& history) { return history.contract.kind != EventKind::none; }))
    return forecasts_of(*this, read(*this, histories, execution), execution);
  // With no siblings to wait for, nothing but the answers need be kept.
  const Stages stages(*this);
  const auto answer = [&](const Alone& own) { return forecast_of(own, stages.answer(own.standing(0))); };
  std::vector<Forecast> forecasts(histories.size(), answer({}));
  read(*this, histories, execution, [&](std::size_t market, const Alone& own) { forecasts[market] = answer(own); });
  return forecasts;
}

Forecast Forecaster::predict(const History& history, const Execution& execution) const {
  return predict(std::span(&history, 1), execution).front();
}

std::vector<double> Forecaster::predict_log_odds(std::span<const History> histories, const Execution& execution) const {
  std::vector<double> values(histories.size());
  if (anchor.trust == 0 && outside.empty() &&
      std::ranges::none_of(histories,
                           [](const History& history) { return history.event_time || history.withdrawn_time; }) &&
      options.on_error == OnError::raise && sibling_events(model, histories, &History::contract).size() == 0) {
    validate(histories, model.spec().covariates);
    std::ranges::transform(histories, values.begin(),
                           [&](const History& history) { return anchor(0, history.log_odds_at(history.bars() - 1)); });
  } else {
    std::ranges::transform(predict(histories, execution), values.begin(), &Forecast::log_odds);
  }
  return values;
}

std::vector<Evidence> infer(const Model& model, std::span<const History> histories, const Options& options,
                            const Execution& execution) {
  std::vector<Evidence> results(histories.size());
  std::ranges::transform(Forecaster{.model = model, .options = options}.predict(histories, execution), results.begin(),
                         &Forecast::evidence);
  return results;
}

Evidence infer(const Model& model, const History& history, const Options& options, const Execution& execution) {
  return infer(model, std::span(&history, 1), options, execution).front();
}

std::vector<PriceForecast> price_forecast(const Forecaster& forecaster, std::span<const History> histories,
                                          std::span<const Horizon> when, const Execution& execution) {
  const std::vector<Alone> markets = read(forecaster, histories, execution);
  const auto origin_of = [&](std::size_t market) {
    PriceOrigin origin{markets[market].summary, {}};
    origin.activity.take(histories[market], 0, origin.summary.clock.bars);
    return origin;
  };
  return later_prices(forecaster, forecasts_of(forecaster, markets, execution), origin_of, when, execution);
}

std::vector<EventOutcome> event_distribution(const Forecaster& forecaster, std::span<const History> histories,
                                             const Execution& execution) {
  return distribution_of(forecaster, read(forecaster, histories, execution), execution);
}

EventSummaries event_summary(const Forecaster& forecaster, std::span<const History> histories, const EventQuery& query,
                             const Execution& execution) {
  return summary_of(forecaster, read(forecaster, histories, execution), query, execution);
}

}  // namespace pmbip
