// The trapezoid rule after a smooth change of variable, which converges geometrically for such densities.
// Nodes are as dense as the narrowest type nearby needs, and thin out exponentially in the tails.
#include "diagnostics/quadrature.hpp"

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

/// One period's nodes at a time.
class Grid {
 public:
  Grid(const Truth& truth, Rule rule)
      : truth_(truth), rule_(rule), reaches_(noise_reaches(truth, rule.tail)), laws_(reaches_.size()) {}

  /// Grids are staggered by `index`, so that errors cancel over periods and no search can settle on one node.
  void place(Period period, std::size_t index) {
    type_laws_at(truth_.model.layout(), truth_.theta, period, laws_);
    Interval range(HUGE_VAL, -HUGE_VAL);
    for (std::size_t k = 0; k < laws_.size(); ++k) {
      TypeLaw& law = laws_[k];
      law.centre += (2 * truth_.outcome - 1) * law.drift;
      // A scale far below the mean's own rounding would stall the march.
      law.scale = std::max(law.scale, 1e-13 * std::abs(law.centre));
      if (law.share > rule_.tail) range = hull(range, law.centre + law.scale * Interval(-reaches_[k], reaches_[k]));
    }
    periods.clear();
    weights.clear();
    const double stagger = std::fmod((static_cast<double>(index) + 0.5) * std::numbers::phi, 1.0);
    for (double move = advance(range.lower, -stagger * rule_.step);; move = advance(move, rule_.step)) {
      period.move = move;
      periods.push_back(period);
      weights.push_back(spacing(move));
      if (!(move < range.upper)) break;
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
  [[nodiscard]] double spacing(double move) const {
    double sum = 0;
    for (const TypeLaw& law : laws_) {
      if (law.share > rule_.tail) sum += 1 / (law.scale * law.scale + (move - law.centre) * (move - law.centre));
    }
    return 1 / std::sqrt(sum);
  }

  /// Two Runge-Kutta steps along u.
  [[nodiscard]] double advance(double move, double step) const {
    for (int half = 0; half < 2; ++half) {
      const double a = spacing(move);
      const double b = spacing(move + step / 4 * a);
      const double c = spacing(move + step / 4 * b);
      move += step / 12 * (a + 2 * b + 2 * c + spacing(move + step / 2 * c));
    }
    return move;
  }

  const Truth& truth_;
  Rule rule_;
  std::vector<double> reaches_;
  std::vector<TypeLaw> laws_;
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
  WeightedPeriods design;
  for (const Group& group : groups) {
    design.periods.push_back(from_fields(group.mean));
    design.weights.push_back(static_cast<double>(group.members.size()) / static_cast<double>(periods.size()));
  }
  return design;
}

WeightedPeriods nodes(const Truth& truth, const WeightedPeriods& design, Rule rule) {
  Grid grid(truth, rule);
  WeightedPeriods all;
  for (std::size_t t = 0; t < design.periods.size(); ++t) {
    grid.place(design.periods[t], t);
    for (std::size_t i = 0; i < grid.periods.size(); ++i) {
      if (grid.weights[i] < rule.tail / 10) continue;
      all.periods.push_back(grid.periods[i]);
      all.weights.push_back(design.weights[t] * grid.weights[i]);
    }
  }
  return all;
}

std::vector<std::vector<double>> divergences(const Truth& truth, std::span<const Period> periods,
                                             std::span<const std::vector<double>> thetas, Rule rule, Team& team) {
  std::vector<std::vector<double>> values(thetas.size(), std::vector<double>(periods.size()));
  team.split(periods.size(), 5e3 * static_cast<double>(thetas.size() + 2), [&](std::size_t begin, std::size_t end) {
    Grid grid(truth, rule);
    for (std::size_t t = begin; t < end; ++t) {
      grid.place(periods[t], t);
      for (std::size_t j = 0; j < thetas.size(); ++j) {
        const std::vector<double> wrong = truth.model.log_density(grid.periods, thetas[j], 1 - truth.outcome);
        for (std::size_t i = 0; i < wrong.size(); ++i)
          values[j][t] += grid.weights[i] * (grid.log_density[i] - wrong[i]);
      }
    }
  });
  return values;
}

std::vector<double> noise_reaches(const Truth& truth, double tail) {
  constexpr double kRatio = 1.1;
  std::vector<double> reaches;
  for (const TypeLayout& type : truth.model.layout().types) {
    with_part(Noises{}, type.noise, ExactSource{truth.theta.data(), nullptr}, [&](const auto& noise) {
      // Inward from far out. The density falls with the size, so each slice's inner end bounds its mass.
      const double peak = noise.log2_peak();
      double size = 1e8;
      for (double mass = 0; size > 1; size /= kRatio) {
        const double inner = size / kRatio;
        if ((mass += 2 * (size - inner) * exp_2(peak + noise(inner * inner))) > tail) break;
      }
      reaches.push_back(size);
    });
  }
  return reaches;
}

}  // namespace pmbip::detail
