// The divergence has many local minima, as types can change places, and it steps at each threshold. So the search is
// a multi-start with successive halving: many starts on a coarse design, and ever fewer on finer ones. A quarter of the
// starts run first. If they all agree, as they do when only a few drifts are unknown, the rest are dropped.
#include "diagnostics/identifiability/projection.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "diagnostics/identifiability/mirror.hpp"
#include "diagnostics/identifiability/scoring.hpp"
#include "paper/model/layout.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

constexpr double kDemotedShare = 0.01;
constexpr std::size_t kHintedGroups = 48;
/// Starts agree if their divergences differ by less than this share, or than single precision resolves.
constexpr double kAgreement = 1e-3;
constexpr double kResolution = 2e-7;

struct Stage {
  std::size_t groups;  ///< How many weighted periods stand for all.
  Rule rule;
  double share;  ///< The share of the starts that take part.
  int steps;
  double tolerance;  ///< In nats a period.
  bool swaps = false;
};

constexpr Rule kRough{0.8, 1e-4};
constexpr std::array kStages{
    Stage{14, kRough, 1, 4, 1e-5},  // Thresholds stay where they start.
    Stage{14, kRough, 0.375, 8, 2e-6},      Stage{14, kRough, 0.4, 10, 2e-6, /*swaps=*/true},
    Stage{24, {0.7, 1e-6}, 0.09, 16, 3e-7}, Stage{128, {0.8, 1e-7}, 0, 30, 1e-8},  // One goes on, with exact gradients.
};

/// The truth itself; then half near it and half anywhere, with the truth's mirror image as the first of those near.
/// Half have their thresholds at the lowest.
std::vector<Candidate> starting_points(const Truth& truth, const Chart& chart, std::size_t count, std::uint64_t seed) {
  const std::vector<double> origin = chart.point(truth.theta);
  Random random(seed);
  std::vector<Candidate> starts(count, {origin});
  for (std::size_t i = 1; i < count; ++i) {
    for (std::size_t j = 0; j < origin.size(); ++j) {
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

/// The best candidate with the shares and scales of two types swapped. With `demotes`, the first type then gets a small
/// share and the widest scale, so that it covers only the tails.
Candidate swap_types(const Layout& model, const Chart& chart, const Candidate& best, std::size_t one, std::size_t other,
                     bool demotes) {
  std::vector<double> theta = chart.parameters(best.point);
  const std::size_t scale = model.types[one].scale.rows[0];
  std::swap(theta[one], theta[other]);
  std::swap(theta[scale], theta[model.types[other].scale.rows[0]]);
  if (demotes) {
    const double total = 1 - std::exchange(theta[one], kDemotedShare) + kDemotedShare;
    for (std::size_t k = 0; k < model.types.size(); ++k) theta[k] /= total;
    theta[scale] = chart.box()[scale].upper;
  }
  return {chart.point(theta)};
}

/// With known shares and scales, a swap changes nothing but rounding.
bool differs(const Candidate& one, const Candidate& other) {
  return !std::ranges::equal(one.point, other.point, [](double a, double b) { return std::abs(a - b) < 1e-9; });
}

/// Keeps the best two candidates, and fills up to `count` places with swaps of the best.
void add_swaps(const Layout& model, const Chart& chart, std::vector<Candidate>& candidates, std::size_t count) {
  candidates.resize(std::min<std::size_t>(candidates.size(), 2));
  const std::size_t types = model.types.size();
  for (const bool demotes : {false, true}) {
    for (std::size_t one = 0; one < types; ++one) {
      for (std::size_t other = demotes ? 0 : one; other < types && candidates.size() < count; ++other) {
        if (other == one) continue;
        Candidate swapped = swap_types(model, chart, candidates.front(), one, other, demotes);
        if (differs(swapped, candidates.front())) candidates.push_back(std::move(swapped));
      }
    }
  }
}

bool agree(std::span<const Candidate> candidates, const Nodes& grid) {
  const auto [worst, best] = std::ranges::minmax_element(candidates, {}, &Candidate::value);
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
  std::vector<Candidate> candidates = starting_points(truth, chart, fresh, seed);
  if (!hint.empty()) candidates.insert(candidates.begin(), {chart.point(hint)});
  const auto n_starts = static_cast<double>(candidates.size());
  const std::size_t first_batch = std::min(std::max<std::size_t>(candidates.size() / 4, 4), candidates.size());
  bool agreed = false;
  Nodes grid;
  std::size_t groups = 0;
  for (const Stage& stage : kStages) {
    if (groups != stage.groups) {
      groups = stage.groups;
      const WeightedPeriods design =
          condense(model, periods, hint.empty() ? groups : std::min(groups, kHintedGroups), cuts);
      // Fewer distinct periods leave fewer errors to cancel, and time for more nodes.
      const double refinement = std::clamp(static_cast<double>(design.periods.size()) / 10, 0.25, 1.0);
      grid = nodes(truth, design, {stage.rule.step * refinement, stage.rule.tail});
    }
    const auto improve = [&](std::span<Candidate> chosen) {
      const double nanoseconds = 50.0 * stage.steps * static_cast<double>(grid.periods.size());
      team.split(chosen.size(), nanoseconds, [&](std::size_t begin, std::size_t end) {
        Scoring scoring(truth, chart, grid, &stage == &kStages.back());
        for (std::size_t i = begin; i < end; ++i)
          scoring.improve(chosen[i], stage.steps, stage.tolerance, stage.share < 1);
      });
    };
    if (&stage == &kStages.front()) {
      improve(std::span(candidates).first(first_batch));
      agreed = agree(std::span(candidates).first(first_batch), grid);
      if (agreed) candidates.resize(first_batch);
      improve(std::span(candidates).subspan(first_batch));
    } else {
      const auto places = agreed ? 1 : static_cast<std::size_t>(std::ceil(stage.share * n_starts));
      if (stage.swaps && !agreed) add_swaps(model, chart, candidates, places);
      candidates.resize(std::clamp<std::size_t>(places, 1, candidates.size()));
      improve(candidates);
    }
    std::ranges::stable_sort(candidates, std::greater{}, &Candidate::value);
    if (agreed && candidates.front().at_vertex) break;
  }
  return chart.parameters(candidates.front().point);
}

}  // namespace pmbip::detail
