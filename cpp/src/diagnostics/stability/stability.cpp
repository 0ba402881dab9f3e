#include "pmbip/stability.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "diagnostics/runs.hpp"
#include "diagnostics/stability/bounds.hpp"
#include "diagnostics/stability/common_tilt.hpp"
#include "diagnostics/stability/sensitivity.hpp"
#include "diagnostics/stability/splice.hpp"
#include "diagnostics/stability/summary.hpp"
#include "diagnostics/stability/through_filter.hpp"
#include "market/markets.hpp"
#include "support/check.hpp"
#include "support/random.hpp"

namespace pmbip {

using namespace detail;

namespace {

using Size = SampledPosterior::Size;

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

/// The periods of the history with noise on its moves and volumes. Bars that are no period stay flat.
std::vector<Period> perturb(const Model& model, History history, const Prepared& prepared,
                            const StabilityOptions& options, std::uint64_t key, Team& team) {
  Random random(key);
  std::normal_distribution<> normal;
  std::vector<double> log_odds{history.log_odds_at(0)};
  std::vector<double> volumes;
  double shift = 0;
  for (std::size_t t = 0, bar = 1; bar < history.bars(); ++bar) {
    if (t < prepared.bar.size() && bar == prepared.bar[t]) {
      shift += options.noise * normal(random);
      ++t;
    }
    log_odds.push_back(history.log_odds_at(bar) + shift);
    if (const auto volume = history.volume_at(bar)) {
      const double factor = options.volume_noise > 0 ? std::exp(options.volume_noise * normal(random)) : 1;
      volumes.push_back(std::min(*volume * factor, kMaxVolume));
    }
  }
  history.log_odds = log_odds;
  history.volume = volumes;
  return prepare(model, history, team).periods;
}

/// Calls use(periods) for each perturbed copy of the history.
void for_each_perturbation(const Model& model, const History& history, const Prepared& prepared,
                           const StabilityOptions& options, std::uint64_t seed, Team& team,
                           const std::function<void(const std::vector<Period>&)>& use) {
  if (!model.spec().preparation.fair_price) {
    for (std::size_t index = 0; index < options.n_perturbations; ++index) {
      use(perturb(model, history, prepared, options, derive(seed, index), team));
    }
    return;
  }
  const Readings readings(model.spec().filter, history);
  for (std::size_t done = 0; done < options.n_perturbations; done += NoisyCopies::kMost) {
    const std::size_t count = std::min(NoisyCopies::kMost, options.n_perturbations - done);
    const NoisyCopies copies(model.spec().filter, readings, options, count, derive(seed, done));
    for (std::size_t lane = 1; lane <= count; ++lane) use(copies.periods(model, history, lane));
  }
}

std::vector<Period> without(const Model& model, const History& history, const Prepared& prepared, Window window) {
  const auto first = std::ranges::lower_bound(prepared.bar, window.start) - prepared.bar.begin();
  const auto next = std::ranges::lower_bound(prepared.bar, window.stop) - prepared.bar.begin();
  if (model.spec().preparation.fair_price && first < next) {
    return periods_without(model, history, {model.spec().filter, history}, window, LeftOut::moves);
  }
  std::vector<Period> rest = prepared.periods;
  if (model.layout().dynamic && next < std::ssize(rest)) {
    rest[next] = spliced(rest, first, next);
  }
  rest.erase(rest.begin() + first, rest.begin() + next);
  return rest;
}

}  // namespace

std::vector<std::vector<Sensitivity>> sensitivity(const Model& model, std::span<const History> histories,
                                                  const Options& options, const Execution& execution) {
  if (const auto tilt = common_tilt(model)) return sensitivity_at_tilt(model, *tilt, histories, options, execution);
  std::vector<std::vector<Sensitivity>> results(histories.size());
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    SampledPosterior posterior(model, prepared.periods, options, Size::few, team);
    results[market] = sensitivities(posterior, histories[market], prepared);
  });
  return results;
}

Lipschitz lipschitz_constants(const Model& model, double radius, double largest_volume) {
  require_radius(radius);
  require(largest_volume >= 0 && largest_volume <= kMaxVolume, "the largest volume must lie in [0, ", kMaxVolume,
          "], not ", largest_volume);
  const Box box = support(model);
  const Period period = quiet_period(largest_volume);
  return StabilityBound(model.layout(), box, common_tilt(model), {&period, 1}).constants(radius);
}

std::vector<Stability> stability(const Model& model, std::span<const History> histories,
                                 const StabilityOptions& stability_options, const Options& options,
                                 const Execution& execution) {
  validate(stability_options);
  const Box box = support(model);
  const std::optional<double> tilt = common_tilt(model);
  std::vector<Stability> results(histories.size(),
                                 {NAN, NAN, NAN, NAN, NAN, NAN, {NAN, NAN, NAN, NAN, NAN}, kInvalidComparison});
  if (tilt && stability_options.volume_noise == 0) {
    stability_at_tilt(model, *tilt, histories, stability_options, options, execution, results);
    return results;
  }
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    const History& history = histories[market];
    SampledPosterior posterior(model, prepared.periods, options, Size::few, team);
    const Evidence evidence = conclude(prepared.summary, posterior.marginals);
    Stability result = summarise(sensitivities(posterior, history, prepared));

    StabilityBound bound(model.layout(), box, tilt, prepared.periods);
    const double share = 1 / static_cast<double>(stability_options.n_perturbations);
    result.perturbed = {.log_bf = evidence.log_bf, .posterior = evidence.posterior};
    for_each_perturbation(model, history, prepared, stability_options, options.seed, team, [&](const auto& other) {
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
  const std::optional<double> tilt = common_tilt(model);
  std::vector<Comparison> results(histories.size(), kInvalidComparison);
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    if (!find_fault(others[market], model.spec().covariates).empty()) return;
    const std::vector<Period> other = prepare(model, others[market], team).periods;
    SampledPosterior posterior(model, prepared.periods, options, Size::many, team);
    results[market] = observe(conclude(prepared.summary, posterior.marginals), posterior.shift_to(other));
    if (other.size() != prepared.periods.size()) return;
    results[market].plausible_bound = posterior.bound_to(other);
    StabilityBound bound(model.layout(), box, tilt, prepared.periods);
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
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    const std::vector<Period> rest = without(model, histories[market], prepared, windows[market]);
    SampledPosterior posterior(model, prepared.periods, options, Size::many, team);
    results[market] = observe(conclude(prepared.summary, posterior.marginals), posterior.shift_to(rest));
  });
  return results;
}

}  // namespace pmbip
