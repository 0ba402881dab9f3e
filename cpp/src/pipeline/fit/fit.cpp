// Forecaster::fit in stages: the venue's noise, the siblings' and the price forecast, from the histories; then, from
// the outcomes, the trader types if they are called for, the anchor, and the weights of any outside forecasts.
#include <algorithm>

#include "data/bar_faults.hpp"
#include "data/clock.hpp"
#include "events/learn.hpp"
#include "fair/learn.hpp"
#include "pipeline/fit/steps.hpp"
#include "pipeline/outside.hpp"
#include "prices/learn.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// An event's contracts share one unit of weight for its one outcome, but each has later prices of its own.
std::vector<double> contract_weights(const Training& training) {
  std::vector<double> sizes(training.events);
  for (const Example& market : training.markets) ++sizes[market.event];
  std::vector<double> weights;
  for (const Example& market : training.markets) weights.push_back(market.weight * sizes[market.event]);
  return weights;
}

/// Returns whether the search converged.
bool learn_noise(Training& training) {
  Team team(training.next_pass());
  const auto [filter, converged] =
      learn_filter(training.model.spec().filter, training.histories(&Example::whole), contract_weights(training), team);
  training.model = training.model.with_filter(filter);
  return converged;
}

void prepare_periods(Training& training) {
  const std::vector<History> histories = training.histories();
  for_each_run(histories, training.next_pass(), [&](Team& team, std::size_t first, std::size_t last) {
    const std::span<Example> markets = std::span(training.markets).subspan(first, last - first);
    for (Example& market : markets) {
      market.periods.reserve(market.history.bars());
      market.period_bars.reserve(market.history.bars());
    }
    const auto keep = [&](const MarketPeriod& next) {
      markets[next.market].periods.push_back(convert_period<float>(next.period));
      markets[next.market].period_bars.push_back(static_cast<std::int32_t>(next.bar));
    };
    std::vector<MarketState> states(markets.size());
    price_model(training.model)
        .take_bars(training.model, std::span(histories).subspan(first, last - first), states, team, keep);
    for (std::size_t i = 0; i < markets.size(); ++i) markets[i].prior_log_odds = states[i].prior_log_odds;
  });
  for (const Example& market : training.markets) training.periods += market.periods.size();
}

FairPriceFilter with_siblings(Training& training) {
  return learn_siblings(training.model.spec().filter, training.histories(&Example::whole), contract_weights(training),
                        training.next_pass());
}

PriceTerms learn_later_prices(Training& training) {
  Team team(training.next_pass());
  return learn_price_terms(training.model.spec().filter, training.histories(&Example::whole),
                           contract_weights(training), team);
}

void learn_outside(Training& training, std::span<const Model> models, Forecaster& forecaster) {
  std::vector<Cut> cuts = training.cuts(forecaster.model.dimension() > 0);
  cuts.push_back(training.last_cut());
  learn_pooling(training, cuts,
                held_out_forecasts(training, models, forecaster.anchor, forecaster.options, cuts).log_odds,
                forecaster.outside);
}

}  // namespace

Forecaster Forecaster::fit(const Model& model, const Resolved& markets, const FitOptions& fit_options,
                           const Execution& execution) {
  validate(fit_options.options);
  require_prior(fit_options.outcome_prior.probability);
  Forecaster result{.model = model, .outcome_prior = fit_options.outcome_prior, .options = fit_options.options};
  for (const std::string& name : fit_options.outside) result.outside.push_back({name});
  validate(result.outside);
  require(result.outside.empty() || !markets.outcomes.empty() || markets.histories.empty(),
          "the weights of outside forecasts are learnt from outcomes, and there are none");
  const bool is_filtered = price_model(model).filters_prices();
  const bool learns_venue = fit_options.pooling != Pooling::none && fit_options.anchor != Anchoring::only;
  const bool learns_noise = learns_venue && is_filtered && model.spec().filter.learn;
  require(learns_noise || !markets.outcomes.empty() || markets.histories.empty(),
          "without outcomes a fit learns only the noise of a model that reads the fair price, such as the default");
  Training training(result, markets, execution);
  const bool converged = !learns_noise || learn_noise(training);
  FairPriceFilter filter =
      learns_venue && model.spec().filter.siblings ? with_siblings(training) : training.model.spec().filter;
  filter.siblings = filter.siblings && fit_options.anchor != Anchoring::only;
  training.model = training.model.with_filter(filter);
  result.model = model.with_filter(filter);
  if (learns_noise) result.price_terms = learn_later_prices(training);
  result.summary = {.n_markets = training.markets.size(), .n_events = training.events, .converged = converged};
  if (markets.outcomes.empty()) return result;
  prepare_periods(training);
  result.anchor.until_event_time = std::ranges::none_of(training.markets, [](const Example& market) {
    return has_times(market.history) && market.history.time.back() > market.history.event_time.value_or(kUnknown);
  });
  const std::vector<Model> models = fit_options.anchor == Anchoring::only
                                        ? std::vector{result.model}
                                        : learn_types(training, fit_options.pooling, result);
  learn_anchor(training, models, fit_options.anchor, result);
  if (!result.outside.empty()) learn_outside(training, models, result);
  return result;
}

}  // namespace pmbip
