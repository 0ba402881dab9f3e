// Theorem 4.1 is stated for Example 3.1, but its proof (A.1.2) only compares mean moves: in a clean period the truth's
// points at the outcome, and no wrong-outcome law's can. That holds for every oriented model with a known bounce
// and no common drift.
#include "diagnostics/identifiability/conditions.hpp"

#include <algorithm>
#include <cmath>

#include "diagnostics/ranges/enclosure.hpp"
#include "paper/model/laws.hpp"

namespace pmbip::detail {
namespace {

constexpr double kOutsideRadius = 0.01;  // P(E_R^c)
constexpr int kMoveCells = 32;

/// The parameters of the support with the weakest drifts: nearest to 0, and with thresholds at their highest.
std::vector<double> weakest(const Truth& truth, const Box& support) {
  const Layout& model = truth.model.layout();
  std::vector<double> theta;
  for (std::size_t row = 0; row < model.rows(); ++row) {
    const double wanted = model.domains[row].role == Role::threshold ? HUGE_VAL : 0;
    theta.push_back(row < model.types.size() ? support[row].upper
                                             : std::clamp(wanted, support[row].lower, support[row].upper));
  }
  return theta;
}

/// Whether no parameters of the support make a type drift against the outcome in these periods.
bool is_unopposed(const Layout& model, std::span<const std::size_t> types, const Box& support,
                  std::span<const Period> periods) {
  const Cell cell(support, periods);
  return std::ranges::all_of(types, [&](std::size_t k) {
    if (!model.spec.types[k].is_signed && model.types[k].direction > 0) return true;
    return enclose(model, k, cell).drift.lower >= 0 || !can_be_active(model, k, cell);
  });
}

/// A mixture's density lies between those of its types.
Interval log_density_range(const Layout& model, const Box& box, const Cell& cell, int outcome) {
  Interval range(HUGE_VAL, -HUGE_VAL);
  for (const std::size_t k : weighted_types(model, box))
    range = hull(range, enclose(model, k, cell, outcome).log_density);
  return range;
}

}  // namespace

void check_conditions(const Truth& truth, std::span<const Period> periods, const Box& support, Separation& separation,
                      Team& team) {
  const Layout& model = truth.model.layout();
  const std::vector<std::size_t> types = weighted_types(model, support);
  const std::vector<double> weak = weakest(truth, support);
  const bool omega_is_free = support[0].lower < support[0].upper;
  const bool never_opposed = is_unopposed(model, types, support, periods);
  std::vector<TypeLaw> laws(model.types.size());
  std::vector<bool> can_be_silent(laws.size(), true);
  std::vector<Period> clean;
  double least_share = HUGE_VAL;
  double least_difference = HUGE_VAL;
  bool always_drifts = false;
  for (const Period& period : periods) {
    team.check();
    type_laws_at(model, truth.theta, period, laws);
    double informed_share = 0;
    double informed_drift = 0;
    for (const TypeLaw& law : laws) {
      separation.informativeness += 2 * law.share * law.drift / static_cast<double>(periods.size());
      if (law.drift <= 0) continue;
      informed_share += law.share;
      informed_drift += law.share * law.drift;
    }
    type_laws_at(model, weak, period, laws);
    const auto drifts = [&](std::size_t k) { return laws[k].share > 0 && laws[k].drift != 0; };
    for (const std::size_t k : types) can_be_silent[k] = can_be_silent[k] && !drifts(k);

    if (informed_drift == 0 || !(never_opposed || is_unopposed(model, types, support, {&period, 1}))) continue;
    clean.push_back(period);
    least_share = std::min(least_share, informed_share);
    least_difference = std::min(least_difference, 2 * informed_drift / informed_share);
    always_drifts |= omega_is_free ? std::ranges::all_of(types, drifts) : std::ranges::any_of(types, drifts);
  }
  separation.clean_share = static_cast<double>(clean.size()) / static_cast<double>(periods.size());

  const bool applies = std::ranges::none_of(model.spec.types, &TraderType::is_signed) && !model.has_common_drift &&
                       support[model.bounce] == Interval(truth.theta[model.bounce]);
  if (applies) separation.theorem_holds = clean.empty() ? 0 : 1;
  if (applies && !clean.empty()) {
    separation.least_informed_share = least_share;
    separation.least_drift_difference = least_difference;
    Interval precision(HUGE_VAL, 0);
    for (const std::size_t k : types) precision = hull(precision, enclose(model, k, Cell(support, clean)).precision);
    separation.least_scale = 1 / std::sqrt(precision.upper);
    separation.largest_scale = 1 / std::sqrt(precision.lower);
  }

  // A point of the support where nothing drifts has the same law under both outcomes.
  const auto silent = [&](std::size_t k) { return bool{can_be_silent[k]}; };
  const auto silent_alone = [&](std::size_t k) { return silent(k) && model.types[k].activation == kNoRow; };
  if (separation.gap == 0 || std::ranges::all_of(types, silent) ||
      (omega_is_free && std::ranges::any_of(types, silent_alone))) {
    separation.two_sided = 0;
  } else if (applies && always_drifts) {
    separation.two_sided = 1;
  }
}

void bound_error(const Truth& truth, std::span<const Period> periods, const Box& support, Separation& separation) {
  if (separation.gap == 0) return;
  const Layout& model = truth.model.layout();
  const auto count = static_cast<double>(periods.size());
  const std::vector<double> reaches = noise_reaches(truth, kOutsideRadius / count);
  std::vector<TypeLaw> laws(reaches.size());
  double radius = 0;
  for (const Period& period : periods) {
    type_laws_at(model, truth.theta, period, laws);
    for (std::size_t k = 0; k < laws.size(); ++k) {
      const TypeLaw& law = laws[k];
      if (law.share > 0) radius = std::max(radius, std::abs(law.centre) + std::abs(law.drift) + law.scale * reaches[k]);
    }
  }

  const Box point(truth.theta.begin(), truth.theta.end());
  Cell right(point, periods);
  Cell wrong(support, periods);
  double ratio = 0;
  for (int i = 0; i < kMoveCells; ++i) {
    right.field(kMoveField) = wrong.field(kMoveField) = (Interval(i, i + 1) * (2.0 / kMoveCells) - 1) * radius;
    ratio = std::max(ratio, (log_density_range(model, point, right, truth.outcome) -
                             log_density_range(model, support, wrong, 1 - truth.outcome))
                                .size());
  }
  separation.radius = radius;
  separation.ratio_bound = ratio * kRoundingMargin;
  set_printed_bounds(periods.size(), kOutsideRadius, separation);
}

void set_printed_bounds(std::size_t periods, double outside, Separation& separation) {
  const auto count = static_cast<double>(periods);
  const double epsilon = separation.gap / 2;
  separation.printed_error_level = std::exp(-count * (separation.gap - epsilon));
  separation.printed_tail_bound = std::exp(-count * std::pow(epsilon / separation.ratio_bound, 2) / 2) + outside;
  separation.printed_expected_error = separation.printed_error_level + separation.printed_tail_bound;
}

}  // namespace pmbip::detail
