// The divergence has many local minima, as types can take one another's parts, and it steps at each threshold.
// So many starts race on a rough design, and ever fewer go on to finer ones. Scouts go first: where they all agree,
// as they do when only a few drifts are unknown, the other starts stay at home.
#include "diagnostics/identifiability/projection.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "diagnostics/identifiability/mirror.hpp"
#include "diagnostics/identifiability/scoring.hpp"
#include "model/layout.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

constexpr double kRetiredShare = 0.01;
constexpr std::size_t kHintedGroups = 48;
/// Starts agree if their divergences differ by less than this share, or than single precision resolves.
constexpr double kAgreement = 1e-3;
constexpr double kResolution = 2e-7;

struct Heat {
  std::size_t groups;  ///< That stand for the periods.
  Rule rule;
  double share;  ///< Of the starts that take part.
  int steps;
  double tolerance;  ///< In nats a period.
  bool recasts = false;
};

constexpr Rule kRough{0.8, 1e-4};
constexpr std::array kHeats{
    Heat{14, kRough, 1, 4, 1e-5},  // Thresholds stay where they start.
    Heat{14, kRough, 0.375, 8, 2e-6},      Heat{14, kRough, 0.4, 10, 2e-6, /*recasts=*/true},
    Heat{24, {0.7, 1e-6}, 0.09, 16, 3e-7}, Heat{128, {0.8, 1e-7}, 0, 30, 1e-8},  // One goes on, with exact gradients.
};

/// The truth itself; then half near it and half anywhere, with the truth's mirror image as the first of those near.
/// Half have their thresholds at the lowest.
std::vector<Candidate> starting_points(const Truth& truth, const Chart& chart, std::size_t count, std::uint64_t seed) {
  const std::vector<double> home = chart.point(truth.theta);
  Random random(seed);
  std::vector<Candidate> starts(count, {home});
  for (std::size_t i = 1; i < count; ++i) {
    for (std::size_t j = 0; j < home.size(); ++j) {
      const double uniform = random.uniform();
      double& value = starts[i].point[j];
      value = i % 4 < 2 ? std::clamp(value + 0.7 * (uniform - 0.5), 0.0, 1.0) : uniform;
      if (chart.threshold_row(j) != kNoRow) value = i % 2 == 1 ? 0 : uniform * uniform;
    }
  }
  const std::optional<Mirror> mirror = Mirror::of(truth.model.layout());
  if (mirror && count > 1) starts[1].point = chart.point((*mirror)(truth.theta));
  return starts;
}

/// The leader with one type's part (its share and its scale) given to another. The first then takes the other's part,
/// or all but retires to the tails.
Candidate recast(const Layout& model, const Chart& chart, const Candidate& leader, std::size_t one, std::size_t other,
                 bool retires) {
  std::vector<double> theta = chart.parameters(leader.point);
  const std::size_t scale = model.types[one].scale.rows[0];
  std::swap(theta[one], theta[other]);
  std::swap(theta[scale], theta[model.types[other].scale.rows[0]]);
  if (retires) {
    const double total = 1 - std::exchange(theta[one], kRetiredShare) + kRetiredShare;
    for (std::size_t k = 0; k < model.types.size(); ++k) theta[k] /= total;
    theta[scale] = chart.box()[scale].upper;
  }
  return {chart.point(theta)};
}

/// With known shares and scales, a recast changes nothing but rounding.
bool differs(const Candidate& one, const Candidate& other) {
  return !std::ranges::equal(one.point, other.point, [](double a, double b) { return std::abs(a - b) < 1e-9; });
}

/// Keeps the first two of the field, and fills up to `count` places with the leader's recasts.
void breed(const Layout& model, const Chart& chart, std::vector<Candidate>& field, std::size_t count) {
  field.resize(std::min<std::size_t>(field.size(), 2));
  const std::size_t types = model.types.size();
  for (const bool retires : {false, true}) {
    for (std::size_t one = 0; one < types; ++one) {
      for (std::size_t other = retires ? 0 : one; other < types && field.size() < count; ++other) {
        if (other == one) continue;
        Candidate child = recast(model, chart, field.front(), one, other, retires);
        if (differs(child, field.front())) field.push_back(std::move(child));
      }
    }
  }
}

bool agree(std::span<const Candidate> field, const Nodes& grid) {
  const auto [worst, best] = std::ranges::minmax_element(field, {}, &Candidate::value);
  return best->value - worst->value < std::max(kAgreement * (grid.log_density - best->value), kResolution);
}

}  // namespace

std::vector<double> project(const Truth& truth, std::span<const Period> periods, const Box& box, std::size_t starts,
                            std::span<const double> hint, std::uint64_t seed, Team& team) {
  const Layout& model = truth.model.layout();
  const Chart chart(model, box);
  if (chart.dimension() == 0) return chart.parameters({});
  std::vector<double> cuts;
  for (const std::size_t row : threshold_rows(model)) cuts.insert(cuts.end(), {box[row].lower, box[row].upper});

  const std::size_t fresh = hint.empty() ? starts : (starts + 3) / 4;
  std::vector<Candidate> field = starting_points(truth, chart, fresh, seed);
  if (!hint.empty()) field.insert(field.begin(), {chart.point(hint)});
  const auto entrants = static_cast<double>(field.size());
  const std::size_t scouts = std::min(std::max<std::size_t>(field.size() / 4, 4), field.size());
  bool agreed = false;
  Nodes grid;
  std::size_t groups = 0;
  for (const Heat& heat : kHeats) {
    if (groups != heat.groups) {
      groups = heat.groups;
      const WeightedPeriods design =
          condense(model, periods, hint.empty() ? groups : std::min(groups, kHintedGroups), cuts);
      // Fewer distinct periods leave fewer errors to cancel, and time for more nodes.
      const double refinement = std::clamp(static_cast<double>(design.periods.size()) / 10, 0.25, 1.0);
      grid = nodes(truth, design, {heat.rule.step * refinement, heat.rule.tail});
    }
    const auto race = [&](std::span<Candidate> runners) {
      const double nanoseconds = 50.0 * heat.steps * static_cast<double>(grid.periods.size());
      team.split(runners.size(), nanoseconds, [&](std::size_t begin, std::size_t end) {
        Scoring scoring(truth, chart, grid, &heat == &kHeats.back());
        for (std::size_t i = begin; i < end; ++i)
          scoring.improve(runners[i], heat.steps, heat.tolerance, heat.share < 1);
      });
    };
    if (&heat == &kHeats.front()) {
      race(std::span(field).first(scouts));
      agreed = agree(std::span(field).first(scouts), grid);
      if (agreed) field.resize(scouts);
      race(std::span(field).subspan(scouts));
    } else {
      const auto places = agreed ? 1 : static_cast<std::size_t>(std::ceil(heat.share * entrants));
      if (heat.recasts && !agreed) breed(model, chart, field, places);
      field.resize(std::clamp<std::size_t>(places, 1, field.size()));
      race(field);
    }
    std::ranges::stable_sort(field, std::greater{}, &Candidate::value);
    if (agreed && field.front().cornered) break;
  }
  return chart.parameters(field.front().point);
}

}  // namespace pmbip::detail
