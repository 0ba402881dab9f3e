#include "pmbip/identifiability.hpp"

#include <algorithm>
#include <cmath>

#include "data/bar_faults.hpp"
#include "diagnostics/fields.hpp"
#include "diagnostics/identifiability/conditions.hpp"
#include "diagnostics/identifiability/directions.hpp"
#include "diagnostics/identifiability/error_rate.hpp"
#include "diagnostics/identifiability/lasting.hpp"
#include "diagnostics/identifiability/mirror.hpp"
#include "diagnostics/identifiability/projection.hpp"
#include "diagnostics/sampled_posterior.hpp"
#include "paper/model/laws.hpp"
#include "pipeline/markets.hpp"
#include "pipeline/stages.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

constexpr std::size_t kMostStarts = 65536;
/// Divergences below this are rounding.
constexpr double kRounding = 1e-12;
/// The search runs in single precision. It has found a 0 when it is below this and a hundredth of where it began.
constexpr double kResolution = 1e-6;

void check_volumes(std::span<const double> volume) {
  require(volume.size() <= kMaxPeriods, "a design may have ", kMaxPeriods, " periods, not ", volume.size());
  require_no_fault(find_volume_fault(volume));
}

void validate(const GapOptions& options) {
  require(options.n_starts >= 1 && options.n_starts <= kMostStarts, "n_starts must lie in [1, ", kMostStarts, "], not ",
          options.n_starts);
  require(options.n_simulations <= kMostSimulations, "n_simulations may be at most ", kMostSimulations, ", not ",
          options.n_simulations);
  require(options.target_error > 0 && options.target_error < 0.5,
          "target_error must lie strictly between 0 and 0.5, not ", options.target_error);
  require(options.max_periods >= 1 && options.max_periods <= kMaxPeriods, "max_periods must lie in [1, ", kMaxPeriods,
          "], not ", options.max_periods);
  require(options.tilt_se >= 0, "tilt_se must be at least 0, not ", options.tilt_se);
}

/// What all the gaps of one call share.
class GapFinder {
 public:
  GapFinder(const Model& model, const GapOptions& gap_options, const Options& options)
      : gap_options_(gap_options),
        options_(options),
        support_(gap_options.whole_support ? support(model) : plausible_support(model)),
        mirror_(Mirror::of(model.layout())) {}

  /// The gap, its parameters and its mechanism alone. `hint` is the other outcome's projection, or empty.
  Gap search(const Truth& truth, std::span<const Period> periods, std::span<const double> hint, Team& team) const {
    const std::vector<double> own(truth.theta.begin(), truth.theta.end());
    if (periods.empty()) return {{.mechanism = Mechanism::confounding, .error_bound = 1, .two_sided = 0}, own, own};

    const bool mirrored =
        mirror_ && contains(support_, (*mirror_)(own)) && mirror_->holds(truth.model.layout(), own, periods);
    std::vector<std::vector<double>> rivals{own};
    if (!mirrored) {
      rivals.push_back(project(truth, periods, support_, gap_options_.n_starts, hint, options_.seed, team));
    }
    std::vector<Divergence> values = divergences(truth, periods, rivals, team);
    const double zero = std::clamp(values.front().kl / 100, kRounding, kResolution);
    for (Divergence& value : values) value = value.kl < zero ? Divergence{} : value;
    Divergence least = mirrored ? Divergence{} : values.back();

    Gap gap{{.kl_at_truth = values.front().kl}, own, mirrored ? (*mirror_)(own) : rivals.back()};
    Separation& separation = gap.separation;
    if (separation.kl_at_truth <= least.kl && contains(support_, own)) {
      least = values.front();
      gap.projection = own;
    }
    separation.gap = least.kl;
    separation.identifiable = least.kl > 0 && gap_options_.direction_is_known;
    separation.error_bound = std::exp(-least.bhattacharyya * static_cast<double>(periods.size()));
    if (separation.gap == 0) {
      separation.mechanism = mirrored && mirror_->preserves(support_) ? Mechanism::symmetry : Mechanism::mimicry;
      if (separation.kl_at_truth == 0) separation.mechanism = Mechanism::confounding;
    }
    return gap;
  }

  /// The gap and all that follows from it.
  Gap examine(const Truth& truth, std::span<const Period> periods, Team& team) const {
    Gap gap = search(truth, periods, {}, team);
    if (periods.empty()) return gap;
    check_conditions(truth, periods, support_, gap.separation, team);
    bound_error(truth, periods, support_, gap.separation);
    if (gap_options_.n_simulations > 0) {
      simulate_error(draw_from_types(truth, periods, options_, team), periods.size(), gap_options_, options_.seed,
                     gap.separation, team);
    }
    return gap;
  }

 private:
  const GapOptions& gap_options_;
  const Options& options_;
  Box support_;
  std::optional<Mirror> mirror_;
};

Identifiability skipped(const Model& model) {
  const std::vector<double> unknown(model.layout().rows(), NAN);
  const Gap gap{{.gap = NAN, .kl_at_truth = NAN, .informativeness = NAN, .clean_share = NAN}, unknown, unknown};
  return {evidence_alone({}), 1, gap, {NAN, NAN}};
}

}  // namespace

std::vector<Period> design_periods(const Model& model, std::span<const double> volume) {
  check_volumes(volume);
  Preparation preparation = model.spec().preparation;
  preparation.skip_flat = true;  // so that a flat bar counts its volume and leaves the rest as it was
  if (reads_directions(model)) preparation.relative_volume = false;
  Preparer preparer(preparation, Bar{.price = 0.5});
  std::vector<Period> periods;
  for (const double value : volume) {
    const Bar bar{.price = 0.5, .volume = value};
    periods.push_back(preparer.upcoming(bar));
    preparer.push(bar);
  }
  return periods;
}

Gap kl_gap(const Model& model, std::span<const Period> periods, std::span<const double> theta, int outcome,
           const GapOptions& gap_options, const Options& options, const Execution& execution) {
  validate(options);
  validate(gap_options);
  model.check_parameters(theta);
  require_outcome(outcome);
  require(!periods.empty(), "a design needs at least one period");
  for (const Period& period : periods) {
    require(period.volume >= 0 && std::ranges::all_of(to_fields(period), [](double x) { return std::isfinite(x); }),
            "a period's covariates must be finite, and its volume at least 0");
  }
  Team team(execution);
  if (reads_directions(model)) return gap_of_design({model, theta, outcome}, periods, gap_options, options.seed, team);
  return GapFinder(model, gap_options, options).examine({model, theta, outcome}, periods, team);
}

std::vector<Identifiability> identifiability(const Model& model, std::span<const History> histories,
                                             std::span<const double> theta, const GapOptions& gap_options,
                                             const Options& options, const Execution& execution) {
  if (!theta.empty()) model.check_parameters(theta);
  validate(gap_options);
  std::vector<Identifiability> results(histories.size(), skipped(model));
  if (reads_directions(model)) {
    gaps_of_histories(model, histories, theta, gap_options, options, execution, results);
    return results;
  }
  const GapFinder finder(model, gap_options, options);
  const Answers answers(model, theta.empty() ? histories : histories.first(0), options, execution);
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    std::array<std::vector<double>, 2> truths;
    Marginals marginals;
    if (theta.empty()) {
      Sample sample;
      marginals = solve(model, prepared.periods, options, team, &sample);
      // The mean in the samplers' space always maps into the prior's support.
      for (const int y : {0, 1}) truths[y] = model.parameters_at(mean_point(sample[y]), 1);
    } else {
      truths.fill({theta.begin(), theta.end()});
      marginals = solve_at(model.layout(), theta, prepared.periods);
    }
    Identifiability& result = results[market];
    result.evidence = answers(market, {prepared.summary, marginals});
    const int y = result.outcome = result.evidence.log_bf >= 0 ? 1 : 0;
    result.favoured = finder.examine({model, truths[y], y}, prepared.periods, team);
    if (theta.empty()) require_lasting_moves(model.spec().filter, histories[market], result.favoured.separation);
    result.kl_gap.fill(result.favoured.separation.gap);
    // Without dynamics or a common drift, f_0(dx) = f_1(-dx) makes the two problems one.
    if (truths[0] == truths[1] && !model.layout().dynamic && !model.layout().has_common_drift) return;
    result.kl_gap[1 - y] =
        finder.search({model, truths[1 - y], 1 - y}, prepared.periods, result.favoured.projection, team).separation.gap;
  });
  return results;
}

std::vector<double> effective_informativeness(const Model& model, std::span<const double> volume,
                                              std::span<const double> theta) {
  check_volumes(volume);
  model.check_parameters(theta);
  std::vector<TypeLaw> laws(model.layout().types.size());
  std::vector<double> terms;
  for (const double value : volume) {
    type_laws_at(model.layout(), theta, quiet_period(value), laws);
    for (const TypeLaw& law : laws) terms.push_back(2 * law.share * law.drift);
  }
  return terms;
}

}  // namespace pmbip
