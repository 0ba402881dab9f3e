// The divergence is a constant less a weighted log-likelihood of quadrature nodes, so the kernels and the optimiser
// of inference serve as they are. It has several local minima and steps at each threshold. So many starts climb on a
// rough design, the best are polished on a finer one, and each threshold is then placed exactly.
#include "diagnostics/projection.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "inference/optimise.hpp"
#include "model/layout.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

struct Stage {
  std::size_t groups;
  Rule rule;
  double tolerance;  ///< In nats a period.
  int iterations;
  int threshold_grid;
};

constexpr Stage kExplore{12, {1.0, 1e-4}, 2e-6, 40, 8};
constexpr Stage kPolish{28, {0.6, 1e-7}, 1e-8, 120, 0};
/// The periods on which thresholds are placed and the last choices are made.
constexpr std::size_t kDecidingGroups = 256;
constexpr int kMostPolishes = 3;
/// The objective is that of so many periods, which suits the optimiser's first guess at its curvature.
constexpr double kPeriodsWorth = 300;
/// A point this far out is on its bound. One at kReturnable is close, but still has a gradient that can bring it back.
constexpr double kEdge = 8;
constexpr float kReturnable = 3;

/// The inverse of Model::parameters_at, by bisection: a share of what is left, or a parameter, rises with its point.
std::vector<double> point_of(const Model& model, std::span<const double> theta) {
  const Layout& layout = model.layout();
  const auto measure = [&](std::span<const double> values, std::size_t j) {
    if (j >= layout.sticks.size()) return values[layout.scalars[j - layout.sticks.size()].row];
    const auto rest = values.subspan(j, layout.types.size() - j);
    return rest[0] / std::accumulate(rest.begin(), rest.end(), 0.0);
  };
  std::vector<double> point(model.dimension(), 0);
  for (int halving = 1; halving <= 22; ++halving) {
    const std::vector<double> at = model.parameters_at(point, 1);
    for (std::size_t j = 0; j < point.size(); ++j) {
      point[j] += std::ldexp(measure(at, j) < measure(theta, j) ? kEdge : -kEdge, -halving);
    }
  }
  return point;
}

class Projector {
 public:
  Projector(const Truth& truth, std::span<const Period> periods, const Region& region, Team& team)
      : truth_(truth), periods_(periods), region_(region), layout_(region.spread.layout()), team_(team) {
    for (const std::size_t row : threshold_rows(layout_)) {
      if (region.box[row].lower < region.box[row].upper) thresholds_.push_back(row);
      bounds_.insert(bounds_.end(), {region.box[row].lower, region.box[row].upper});
    }
    deciding_ = condense(layout_, periods, kDecidingGroups, bounds_);
  }

  std::vector<double> run(std::size_t starts, std::uint64_t seed) {
    const Draws explored = explore(starts, seed);
    Draws points = explored;
    std::vector<double> theta = parameters(points, 0);
    place_thresholds(theta);
    for (int round = 1;; ++round) {
      // The leader's thresholds go to half of the lanes; the others keep their own, and may still overtake it.
      const std::vector<double> leader = point_of(region_.spread, theta);
      for (const std::size_t row : threshold_coordinates(layout_)) {
        for (std::size_t lane = 0; lane < kLanes; lane += round == 1 ? 2 : 1) {
          points.at(row, lane) = static_cast<float>(leader[row]);
        }
      }
      std::vector<double> cuts = bounds_;
      for (const std::size_t row : thresholds_) cuts.push_back(theta[row]);
      points = best_block(points, climb(kPolish, cuts, points));
      theta = parameters(points, 0);
      if (place_thresholds(theta) <= kPolish.tolerance || round == kMostPolishes) return snapped(theta);
    }
  }

 private:
  /// Half of the starts lie about the truth, and half anywhere. A threshold's are spread wider, as its ends matter.
  Draws explore(std::size_t starts, std::uint64_t seed) {
    const std::vector<double> home = point_of(region_.spread, truth_.theta);
    const std::vector<std::size_t> steps = threshold_coordinates(layout_);
    Draws points(layout_.dimension, starts);
    for (std::size_t block = 0; block < points.blocks(); ++block) {
      kernels().normals(derive(seed, block), points.rows(), points.block(block));
    }
    for (std::size_t row = 0; row < points.rows(); ++row) {
      const bool is_threshold = std::ranges::count(steps, row) > 0;
      for (std::size_t i = 0; i < points.size(); ++i) {
        float& value = points.at(row, i);
        if (is_threshold) {
          value = i % 3 == 0 ? static_cast<float>(-kEdge) : 1.5F * value;
        } else if (i % 2 == 0) {
          value = std::clamp(static_cast<float>(home[row]), -2.0F, 2.0F) + (i < 4 ? 0 : 0.6F * value);
        }
      }
    }
    Draws best = best_block(points, climb(kExplore, bounds_, points));
    for (std::size_t row = 0; row < best.rows(); ++row) {
      if (std::ranges::count(steps, row) > 0) continue;
      for (float& value : best.block(0)[row]) value = std::clamp(value, -kReturnable, kReturnable);
    }
    return best;
  }

  std::vector<double> climb(Stage stage, std::span<const double> cuts, Draws& points) {
    const WeightedPeriods design = condense(layout_, periods_, stage.groups, cuts);
    // Fewer distinct periods leave fewer errors to cancel, and time for more nodes.
    const double filled = static_cast<double>(design.periods.size()) / static_cast<double>(stage.groups);
    stage.rule.step *= std::clamp(filled, 0.25, 1.0);
    const WeightedPeriods grid = nodes(truth_, design, stage.rule);
    const std::vector<FastPeriod> fast = narrow(grid.periods);
    std::vector<float> weights;
    for (const double weight : grid.weights) weights.push_back(static_cast<float>(weight * kPeriodsWorth));
    const Objective objective{layout_, {{fast, 1 - truth_.outcome, weights.data()}}, 0};
    const Search search{.iterations = stage.iterations,
                        .tolerance = stage.tolerance * kPeriodsWorth,
                        .threshold_grid = stage.threshold_grid};
    return maximise(objective, points, search, team_);
  }

  /// The highest points, in order.
  static Draws best_block(const Draws& points, std::vector<double> values) {
    Draws best(points.rows(), kLanes);
    for (double& value : values) value = std::isfinite(value) ? value : -std::numeric_limits<double>::max();
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const auto highest = std::ranges::max_element(values);
      best.copy_draw(lane, points, static_cast<std::size_t>(highest - values.begin()));
      *highest = -HUGE_VAL;
    }
    return best;
  }

  [[nodiscard]] std::vector<double> parameters(const Draws& points, std::size_t draw) const {
    std::vector<double> point;
    for (std::size_t row = 0; row < points.rows(); ++row) point.push_back(points.at(row, draw));
    std::vector<double> theta = region_.spread.parameters_at(point, 1);
    const std::span<double> omega = std::span(theta).first(layout_.types.size());
    const double total = std::accumulate(omega.begin(), omega.end(), 0.0);
    for (double& share : omega) share /= total;
    return theta;
  }

  /// A period's divergence has one value with a threshold on and one with it off, so a sweep over the volumes finds
  /// the best place. Returns the gain.
  double place_thresholds(std::vector<double>& theta) {
    double gain = 0;
    for (const std::size_t row : thresholds_) {
      const auto [lower, upper] = region_.box[row];
      std::vector<std::size_t> order;
      for (std::size_t t = 0; t < deciding_.periods.size(); ++t) {
        if (deciding_.periods[t].volume > lower && deciding_.periods[t].volume <= upper) order.push_back(t);
      }
      std::ranges::sort(order, {}, [&](std::size_t t) { return deciding_.periods[t].volume; });
      std::vector<Period> affected;
      for (const std::size_t t : order) affected.push_back(deciding_.periods[t]);
      std::array<std::vector<double>, 2> on_and_off{theta, theta};
      on_and_off[0][row] = lower;
      on_and_off[1][row] = upper;
      const auto values = divergences(truth_, affected, on_and_off, kPolish.rule, team_);

      const double former = std::exchange(theta[row], lower);
      double cost = 0;
      double former_cost = 0;
      double least = 0;
      for (std::size_t i = 0; i < affected.size(); ++i) {
        cost += deciding_.weights[order[i]] * (values[1][i] - values[0][i]);
        if (affected[i].volume <= former) former_cost = cost;
        const bool last = i + 1 == affected.size();
        if (cost >= least || (!last && affected[i + 1].volume == affected[i].volume)) continue;
        least = cost;
        theta[row] = last ? upper : (affected[i].volume + affected[i + 1].volume) / 2;
      }
      gain += former_cost - least;
    }
    return gain;
  }

  /// A point only approaches its bound, so the parameters that are nearly there are tried on it.
  std::vector<double> snapped(const std::vector<double>& theta) {
    std::array<std::vector<double>, 2> both{theta, theta};
    const std::vector<double> point = point_of(region_.spread, theta);
    for (std::size_t j = 0; j < layout_.scalars.size(); ++j) {
      const ScalarMap& map = layout_.scalars[j];
      const double z = point[layout_.sticks.size() + j];
      if (std::abs(z) > 0.99 * kReturnable) both[1][map.row] = z < 0 ? map.lower : map.upper;
    }
    if (both[0] == both[1]) return theta;
    const auto values = divergences(truth_, deciding_.periods, both, kPolish.rule, team_);
    const auto mean = [&](std::size_t j) {
      return std::inner_product(values[j].begin(), values[j].end(), deciding_.weights.begin(), 0.0);
    };
    return both[mean(1) <= mean(0) ? 1 : 0];
  }

  const Truth& truth_;
  std::span<const Period> periods_;
  const Region& region_;
  const Layout& layout_;
  Team& team_;
  std::vector<std::size_t> thresholds_;  ///< The rows of those that can move.
  std::vector<double> bounds_;           ///< The ends of every threshold's range.
  WeightedPeriods deciding_;
};

}  // namespace

std::vector<double> project(const Truth& truth, std::span<const Period> periods, const Region& region,
                            std::size_t starts, std::uint64_t seed, Team& team) {
  if (region.spread.dimension() == 0) return region.spread.parameters_at({}, 1);
  return Projector(truth, periods, region, team).run(starts, seed);
}

}  // namespace pmbip::detail
