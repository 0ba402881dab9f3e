#include "pmbip/stability.hpp"

#include <algorithm>
#include <cmath>

#include "diagnostics/stability/bounds.hpp"
#include "diagnostics/stability/edits.hpp"
#include "pipeline/markets.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

using Size = SampledPosterior::Size;

constexpr Comparison kInvalidComparison{NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, NAN, Doubt::invalid};
constexpr double kMostNoise = 10;
constexpr std::size_t kMostPerturbations = 100'000;

void require_radius(double radius) {
  require(radius > 0 && radius <= kMaxLogOdds, "radius must lie in (0, ", kMaxLogOdds, "], not ", radius);
}

void validate(const StabilityOptions& options) {
  require(options.noise >= 0 && options.noise <= kMostNoise, "noise must lie in [0, ", kMostNoise, "], not ",
          options.noise);
  require(options.volume_noise >= 0 && options.volume_noise <= kMostNoise, "volume_noise must lie in [0, ", kMostNoise,
          "], not ", options.volume_noise);
  require(options.n_perturbations >= 1 && options.n_perturbations <= kMostPerturbations,
          "n_perturbations must lie in [1, ", kMostPerturbations, "], not ", options.n_perturbations);
  if (options.radius) require_radius(*options.radius);
  for (const double weight : {options.move_weight, options.volume_weight}) {
    require(weight > 0 && std::isfinite(weight), "the distance's weights must be positive and finite, not ", weight);
  }
}

std::unique_ptr<Edits> edits_of(const Model& model, const History& history, const Prepared& prepared) {
  return price_model(model).filters_prices() ? fair_price_edits(model, history)
                                             : printed_price_edits(model, history, prepared);
}

std::vector<Sensitivity> by_prices(SampledPosterior& posterior, const Edits& edits, const History& history,
                                   const Prepared& prepared) {
  std::vector<Sensitivity> periods = sensitivities(posterior, history, prepared);
  edits.trace_to_prices(posterior, periods);
  for (std::size_t t = 0; t < periods.size(); ++t)
    periods[t].by_price = periods[t].by_move - (t + 1 < periods.size() ? periods[t + 1].by_move : 0);
  return periods;
}

/// The local figures alone.
Stability summarise(std::span<const Sensitivity> periods) {
  Stability result;
  for (const Sensitivity& period : periods) {
    result.move_sensitivity = std::max(result.move_sensitivity, std::abs(period.by_move));
    result.noise_sensitivity += period.by_move * period.by_move;
    result.price_sensitivity += period.by_price * period.by_price;
    result.volume_sensitivity = std::max(result.volume_sensitivity, std::abs(period.volume * period.by_volume));
    result.largest_influence = std::max(result.largest_influence, std::abs(period.influence));
    // In this order a NaN is kept.
    result.largest_print_influence = std::max(std::abs(period.print_influence), result.largest_print_influence);
  }
  result.noise_sensitivity = std::sqrt(result.noise_sensitivity);
  result.price_sensitivity = std::sqrt(result.price_sensitivity);
  return result;
}

/// All but the distance and the bounds on log BF.
Comparison observe(const Evidence& evidence, const Shift& shift) {
  Comparison comparison = kInvalidComparison;
  comparison.log_bf = evidence.log_bf;
  comparison.posterior = evidence.posterior;
  comparison.change = shift.change;
  comparison.change_se = shift.se;
  comparison.posterior_change = sigmoid(evidence.posterior_log_odds + shift.change) - evidence.posterior;
  comparison.posterior_bound = std::abs(shift.change) / 4;
  comparison.status = evidence.status | shift.status;
  return comparison;
}

/// Adds this share of one comparison's changes, in size, to their mean.
void add_share(Comparison& mean, const Comparison& one, double share) {
  for (const auto member :
       {&Comparison::change, &Comparison::change_se, &Comparison::posterior_change, &Comparison::posterior_bound}) {
    mean.*member += share * std::abs(one.*member);
  }
  mean.status |= one.status;
}

}  // namespace

std::vector<std::vector<Sensitivity>> sensitivity(const Model& model, std::span<const History> histories,
                                                  const Options& options, const Execution& execution) {
  std::vector<std::vector<Sensitivity>> results(histories.size());
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    SampledPosterior posterior(model, prepared.periods, options, Size::few, team);
    results[market] = by_prices(posterior, *edits_of(model, histories[market], prepared), histories[market], prepared);
  });
  return results;
}

Lipschitz lipschitz_constants(const Model& model, double radius, double largest_volume) {
  require_radius(radius);
  require(largest_volume >= 0 && largest_volume <= kMaxVolume, "the largest volume must lie in [0, ", kMaxVolume,
          "], not ", largest_volume);
  const Box box = support(model);
  const Period period = quiet_period(largest_volume);
  return StabilityBound(model.layout(), box, price_model(model).common_tilt(model), {&period, 1}).constants(radius);
}

std::vector<Stability> stability(const Model& model, std::span<const History> histories,
                                 const StabilityOptions& stability_options, const Options& options,
                                 const Execution& execution) {
  validate(stability_options);
  const Box box = support(model);
  std::vector<Stability> results(histories.size(),
                                 {NAN, NAN, NAN, NAN, NAN, NAN, {NAN, NAN, NAN, NAN, NAN}, kInvalidComparison});
  const Answers answers(model, histories, options, execution);
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    const History& history = histories[market];
    SampledPosterior posterior(model, prepared.periods, options, Size::few, team);
    const Evidence evidence = answers(market, {prepared.summary, posterior.marginals});
    const auto edits = edits_of(model, history, prepared);
    Stability result = summarise(by_prices(posterior, *edits, history, prepared));

    StabilityBound bound(model.layout(), box, posterior.tilt, prepared.periods);
    const double share = 1 / static_cast<double>(stability_options.n_perturbations);
    result.perturbed = {.log_bf = evidence.log_bf, .posterior = evidence.posterior};
    edits->perturb(stability_options, options.seed, team, [&](const auto& other) {
      team.check();
      const bool paired = other.size() == prepared.periods.size();
      if (paired) bound.add(other);
      add_share(result.perturbed, observe(evidence, posterior.shift_to(other)), share);
      result.perturbed.plausible_bound +=
          paired && stability_options.with_bound ? share * posterior.bound_to(other) : NAN;
    });
    result.constants = bound.constants(stability_options.radius);
    bound.apply(result.constants, stability_options, result.perturbed);
    results[market] = result;
  });
  return results;
}

std::vector<Comparison> compare(const Model& model, std::span<const History> histories, std::span<const History> others,
                                const StabilityOptions& stability_options, const Options& options,
                                const Execution& execution) {
  validate(stability_options);
  require(others.size() == histories.size(), histories.size(), " histories need as many others, not ", others.size());
  if (options.on_error == OnError::raise) validate(others, model.spec().covariates);
  const Box box = support(model);
  std::vector<Comparison> results(histories.size(), kInvalidComparison);
  const Answers answers(model, histories, options, execution);
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    if (!find_fault(others[market], model.spec().covariates).empty()) return;
    const std::vector<Period> other = prepare(model, others[market], team).periods;
    SampledPosterior posterior(model, prepared.periods, options, Size::many, team);
    results[market] = observe(answers(market, {prepared.summary, posterior.marginals}), posterior.shift_to(other));
    if (other.size() != prepared.periods.size()) return;
    results[market].plausible_bound = posterior.bound_to(other);
    StabilityBound bound(model.layout(), box, posterior.tilt, prepared.periods);
    bound.add(other);
    bound.apply(bound.constants(stability_options.radius), stability_options, results[market]);
  });
  return results;
}

std::vector<Comparison> leave_out(const Model& model, std::span<const History> histories,
                                  std::span<const Window> windows, const Options& options, const Execution& execution) {
  require(windows.size() == histories.size(), histories.size(), " histories need as many windows, not ",
          windows.size());
  for (const Window& window : windows) {
    require(window.start <= window.stop, "a window cannot start at bar ", window.start, " and stop at ", window.stop);
  }
  std::vector<Comparison> results(histories.size(), kInvalidComparison);
  const Answers answers(model, histories, options, execution);
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    const auto periods_before = [&](std::size_t bar) {
      return static_cast<std::size_t>(std::ranges::lower_bound(prepared.bar, bar) - prepared.bar.begin());
    };
    const std::vector<Period> rest =
        edits_of(model, histories[market], prepared)
            ->without(periods_before(windows[market].start), periods_before(windows[market].stop));
    SampledPosterior posterior(model, prepared.periods, options, Size::many, team);
    results[market] = observe(answers(market, {prepared.summary, posterior.marginals}), posterior.shift_to(rest));
  });
  return results;
}

}  // namespace pmbip
