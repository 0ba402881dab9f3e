// The trapezoid rule after a smooth change of variable, which converges geometrically for such densities.
// Nodes are as dense as the narrowest type nearby needs, and thin out exponentially in the tails.
#include "diagnostics/quadrature.hpp"

#include <Eigen/Core>
#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "diagnostics/fields.hpp"
#include "diagnostics/interval.hpp"
#include "model/density.hpp"
#include "model/laws.hpp"

namespace pmbip::detail {
namespace {

using Pair = Eigen::Array2d;

constexpr Rule kFineRule{0.5, 1e-9};

/// One period's nodes at a time.
class Grid {
 public:
  /// The nodes also resolve the wrong outcome's law at `rival`, if that is given.
  Grid(const Truth& truth, Rule rule, std::span<const double> rival = {})
      : truth_(truth), rival_(rival), rule_(rule), reaches_(noise_reaches(truth, rule.tail)), laws_(reaches_.size()) {}

  /// Grids are staggered by `index`, so that errors cancel over periods.
  void place(Period period, std::size_t index) {
    bumps_.clear();
    Interval range(HUGE_VAL, -HUGE_VAL);
    for (const bool is_true : {true, false}) {
      if (!is_true && rival_.empty()) break;
      type_laws_at(truth_.model.layout(), is_true ? truth_.theta : rival_, period, laws_);
      for (std::size_t k = 0; k < laws_.size(); ++k) {
        if (laws_[k].share <= rule_.tail) continue;
        const double mean = laws_[k].centre + (is_true == (truth_.outcome == 1) ? 1 : -1) * laws_[k].drift;
        // A scale far below the mean's own rounding would stall the march.
        const double scale = std::max(laws_[k].scale, 1e-13 * std::abs(mean));
        bumps_.push_back({mean, scale * scale});
        if (is_true) range = hull(range, mean + scale * Interval(-reaches_[k], reaches_[k]));
      }
    }
    periods.clear();
    weights.clear();
    const double stagger = std::fmod((static_cast<double>(index) + 0.5) * std::numbers::phi, 1.0);
    // Outward both ways at once, which hides the latency of the march.
    const Pair outward(-rule_.step, rule_.step);
    Pair moves = advance(Pair::Constant(bumps_[0][0]), Pair(stagger - 1, stagger) * rule_.step);
    for (std::array<bool, 2> open{true, true}; open[0] || open[1]; moves = advance(moves, outward)) {
      const Pair widths = spacing(moves);
      for (const int side : {0, 1}) {
        if (!open[side]) continue;
        period.move = moves[side];
        periods.push_back(period);
        weights.push_back(widths[side]);
        open[side] = range.contains(moves[side]);
      }
    }
    log_density = truth_.model.log_density(periods, truth_.theta, truth_.outcome);
    double total = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) total += weights[i] *= std::exp(log_density[i]);
    for (double& weight : weights) weight /= total;
  }

  std::vector<Period> periods;
  std::vector<double> weights;
  std::vector<double> log_density;

 private:
  /// dx/du. For one type it makes x = mean + scale * sinh(u).
  [[nodiscard]] Pair spacing(const Pair& move) const {
    Pair sum = Pair::Zero();
    for (const auto& [mean, variance] : bumps_) sum += (variance + (move - mean).square()).inverse();
    return sum.sqrt().inverse();
  }

  /// Runge-Kutta along u. One step serves a search, and a reported divergence takes two.
  [[nodiscard]] Pair advance(Pair move, const Pair& distance) const {
    const int steps = rival_.empty() ? 1 : 2;
    const Pair step = distance / steps;
    for (int i = 0; i < steps; ++i) {
      const Pair a = spacing(move);
      const Pair b = spacing(move + step / 2 * a);
      const Pair c = spacing(move + step / 2 * b);
      move += step / 6 * (a + 2 * b + 2 * c + spacing(move + step * c));
    }
    return move;
  }

  const Truth& truth_;
  std::span<const double> rival_;
  Rule rule_;
  std::vector<double> reaches_;
  std::vector<TypeLaw> laws_;
  std::vector<std::array<double, 2>> bumps_;  ///< The mean and the squared scale of each type that has weight.
};

/// Periods that one mean stands for.
struct Group {
  std::span<Fields<double>> members;
  Fields<double> mean{};
  std::size_t widest = kLogVolumeField;
  double scatter = 0;  ///< The sum of squares along that field.

  Group(const Layout& model, std::span<Fields<double>> given) : members(given) {
    for (std::size_t field = 0; field < kFields; ++field) {
      double offset = 0;  // from the first member, so that equal values keep their exact mean
      for (const auto& member : members) offset += member[field] - members[0][field];
      mean[field] = members[0][field] + offset / static_cast<double>(members.size());
      if (field != kLogVolumeField && !is_carried(model, field)) continue;
      double squares = 0;
      for (const auto& member : members) squares += std::pow(member[field] - mean[field], 2);
      if (squares > scatter) std::tie(widest, scatter) = std::pair(field, squares);
    }
  }
};

}  // namespace

WeightedPeriods condense(const Layout& model, std::span<const Period> periods, std::size_t count,
                         std::span<const double> cuts) {
  std::vector<Fields<double>> fields(periods.size());
  std::ranges::transform(periods, fields.begin(), to_fields<double>);
  std::vector<Group> groups{Group(model, fields)};
  const auto divide = [&](std::size_t g, std::size_t field, double cut) {
    const std::span<Fields<double>> members = groups[g].members;
    const std::size_t above = std::ranges::partition(members, [&](const auto& at) { return at[field] <= cut; }).size();
    if (above == 0 || above == members.size()) return false;
    groups[g] = Group(model, members.first(members.size() - above));
    groups.emplace_back(model, members.last(above));
    return true;
  };
  for (const double cut : cuts) {
    for (std::size_t g = groups.size(); g-- > 0;) divide(g, kVolumeField, cut);
  }
  while (groups.size() < count) {
    const auto g = static_cast<std::size_t>(std::ranges::max_element(groups, {}, &Group::scatter) - groups.begin());
    if (groups[g].scatter == 0) break;
    if (!divide(g, groups[g].widest, groups[g].mean[groups[g].widest])) groups[g].scatter = 0;
  }
  std::ranges::stable_sort(groups, {}, [](const Group& group) { return group.mean[kVolumeField]; });
  WeightedPeriods design;
  for (const Group& group : groups) {
    design.periods.push_back(from_fields(group.mean));
    design.weights.push_back(static_cast<double>(group.members.size()) / static_cast<double>(periods.size()));
  }
  return design;
}

Nodes nodes(const Truth& truth, const WeightedPeriods& design, Rule rule) {
  Grid grid(truth, rule);
  Nodes all;
  for (std::size_t t = 0; t < design.periods.size(); ++t) {
    grid.place(design.periods[t], t);
    for (std::size_t i = 0; i < grid.periods.size(); ++i) {
      if (grid.weights[i] < rule.tail / 10) continue;
      all.periods.push_back(grid.periods[i]);
      all.weights.push_back(design.weights[t] * grid.weights[i]);
      all.log_widths.push_back(std::log(all.weights.back()) - grid.log_density[i]);
    }
  }
  return all;
}

double divergence(const Truth& truth, std::span<const Period> periods, std::span<const double> theta, Team& team) {
  // Few periods leave few errors to cancel, and time for more nodes.
  const Rule rule{kFineRule.step * (periods.size() < 32 ? 0.5 : 1), kFineRule.tail};
  std::vector<double> values(periods.size());
  team.split(periods.size(), 1.5e4, [&](std::size_t begin, std::size_t end) {
    Grid grid(truth, rule, theta);
    for (std::size_t t = begin; t < end; ++t) {
      grid.place(periods[t], t);
      const std::vector<double> wrong = truth.model.log_density(grid.periods, theta, 1 - truth.outcome);
      for (std::size_t i = 0; i < wrong.size(); ++i) values[t] += grid.weights[i] * (grid.log_density[i] - wrong[i]);
    }
  });
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(periods.size());
}

std::vector<double> noise_reaches(const Truth& truth, double tail) {
  constexpr double kRatio = 1.1;
  std::vector<double> reaches;
  for (const TypeLayout& type : truth.model.layout().types) {
    with_part(Noises{}, type.noise, ExactSource{truth.theta.data(), nullptr}, [&](const auto& noise) {
      // Inward from far out. The density falls with the size, so each slice's inner end bounds its mass.
      const double peak = noise.log2_peak();
      double size = 1e8;
      double mass = 0;
      while (size > 1) {
        const double inner = size / kRatio;
        mass += 2 * (size - inner) * exp_2(peak + noise(inner * inner));
        if (mass > tail) break;
        size = inner;
      }
      reaches.push_back(size);
    });
  }
  return reaches;
}

}  // namespace pmbip::detail
