#include <algorithm>
#include <stdexcept>

#include "pmbip/forecaster.hpp"

namespace pmbip {
namespace {

std::vector<Evidence> evidence_of(const Forecaster& forecaster, std::span<const History> histories,
                                  const Execution& execution) {
  std::vector<History> with_priors;
  if (forecaster.outcome_prior.probability || forecaster.outcome_prior.column) {
    with_priors.assign(histories.begin(), histories.end());
    for (History& history : with_priors) history.prior = forecaster.prior_for(history.prior);
    histories = with_priors;
  }
  return infer(forecaster.model, histories, forecaster.options, execution);
}

}  // namespace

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
  std::vector<Forecast> forecasts(histories.size());
  std::ranges::transform(evidence_of(*this, histories, execution), forecasts.begin(),
                         [&](const Evidence& evidence) { return forecast(evidence); });
  return forecasts;
}

std::vector<Forecast> Forecaster::predict(std::span<const History> histories, std::span<const Contract> contracts,
                                          const Execution& execution) const {
  if (!siblings) return predict(histories, execution);
  const Events events(contracts, *siblings, anchor);
  std::vector<Evidence> evidence = evidence_of(*this, histories, execution);
  const std::vector<double> log_odds = events.read_together(clocks_of(histories), evidence, execution).log_odds;
  std::vector<Forecast> forecasts(histories.size());
  std::ranges::transform(log_odds, evidence, forecasts.begin(),
                         [](double value, const Evidence& one) { return Forecast{sigmoid(value), value, one}; });
  return forecasts;
}

Forecast Forecaster::predict(const History& history, const Execution& execution) const {
  return predict(std::span(&history, 1), execution).front();
}

std::vector<double> Forecaster::predict_log_odds(std::span<const History> histories, const Execution& execution) const {
  std::vector<double> values(histories.size());
  if (anchor.trust == 0 && options.on_error == OnError::raise) {
    validate(histories, model.spec().covariates);
    std::ranges::transform(histories, values.begin(),
                           [&](const History& history) { return anchor(0, history.log_odds_at(history.bars() - 1)); });
  } else {
    std::ranges::transform(evidence_of(*this, histories, execution), values.begin(), [&](const Evidence& evidence) {
      return anchor(evidence.posterior_log_odds, evidence.last_log_odds);
    });
  }
  return values;
}

}  // namespace pmbip
