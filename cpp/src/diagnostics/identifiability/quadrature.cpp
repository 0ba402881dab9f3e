// The trapezoid rule after a smooth change of variable, which converges geometrically for such densities.
// Nodes are as dense as the narrowest type nearby needs, and thin out exponentially in the tails.
#include "diagnostics/identifiability/quadrature.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "diagnostics/ranges/interval.hpp"
#include "paper/kernel/kernels.hpp"
#include "paper/model/density.hpp"
#include "paper/model/laws.hpp"

namespace pmbip::detail {
namespace {

/// One period's nodes at a time.
class Grid {
 public:
  /// The nodes also resolve the wrong outcome's law at each of the rivals.
  Grid(const Truth& truth, Rule rule, std::span<const std::vector<double>> rivals = {})
      : truth_(truth),
        rivals_(rivals),
        rule_(rule),
        reaches_(noise_reaches(truth, rule.tail)),
        laws_(reaches_.size()) {}

  /// Grids are staggered by `index`, so that errors cancel over periods.
  void place(Period period, std::size_t index) {
    components_.clear();
    const Interval range = add_components(period, truth_.theta, truth_.outcome);
    for (const std::vector<double>& rival : rivals_) add_components(period, rival, 1 - truth_.outcome);

    periods.clear();
    weights.clear();
    const double stagger = std::fmod((static_cast<double>(index) + 0.5) * std::numbers::phi, 1.0);
    // The way back from the first type's mean only finds where to start: the rule needs one step throughout.
    Node start = advance({components_[0][0], 1}, -stagger * rule_.step);
    while (start.move > range.lower) start = advance(start, -rule_.step);
    for (Node node = start;; node = advance(node, rule_.step)) {
      period.move = node.move;
      periods.push_back(period);
      weights.push_back(node.width);
      if (!(node.move < range.upper)) break;
    }
    evaluate(truth_.theta, truth_.outcome, log_density);
    double total = 0;
    for (std::size_t i = 0; i < weights.size(); ++i) total += weights[i] *= std::exp(log_density[i]);
    for (double& weight : weights) weight /= total;
  }

  /// The log density at each node.
  void evaluate(std::span<const double> theta, int outcome, std::vector<double>& out) const {
    out.resize(periods.size());
    kernels().exact_log_densities(truth_.model.layout(), theta.data(), periods, outcome, out.data());
  }

  std::vector<Period> periods;
  std::vector<double> weights;
  std::vector<double> log_density;  ///< The truth's.

 private:
  struct Node {
    double move;
    double width;  ///< dx/du, up to a factor that all share.
  };

  /// Returns the range that holds the types' mass.
  Interval add_components(const Period& period, std::span<const double> theta, int outcome) {
    type_laws_at(truth_.model.layout(), theta, period, laws_);
    Interval range(HUGE_VAL, -HUGE_VAL);
    for (std::size_t k = 0; k < laws_.size(); ++k) {
      if (laws_[k].share <= rule_.tail) continue;
      const double mean = laws_[k].centre + (2 * outcome - 1) * laws_[k].drift;
      // A scale far below the mean's own rounding would stop the nodes from advancing.
      const double scale = std::max(laws_[k].scale, 1e-13 * std::abs(mean));
      components_.push_back({mean, scale * scale});
      range = hull(range, mean + scale * Interval(-reaches_[k], reaches_[k]));
    }
    return range;
  }

  /// A second-order Taylor step along dx/du = sqrt(q), with 1 / q = sum_k 1 / (scale_k^2 + (x - mean_k)^2). For one
  /// type that makes x = mean + scale * sinh(u). The width follows by the step's own derivative, so the step's error
  /// only changes the variable a little, and leaves the rule exact.
  [[nodiscard]] Node advance(const Node& node, double step) const {
    double sum = 0;
    double fall = 0;  // minus half of the sum's derivative
    double bend = 0;  // minus half of its second derivative
    for (const auto& [mean, variance] : components_) {
      const double offset = node.move - mean;
      const double term = 1 / (variance + offset * offset);
      const double pull = offset * term;
      sum += term;
      fall += pull * term;
      bend += (term - 4 * pull * pull) * term;
    }
    const double q = 1 / sum;
    const double spacing = std::sqrt(q);
    const double slope = fall * q * spacing;
    return {node.move + step * spacing * (1 + step * slope / 2),
            node.width * (1 + step * slope + step * step * (2 * slope * slope + bend * q * q / 2))};
  }

  const Truth& truth_;
  std::span<const std::vector<double>> rivals_;
  Rule rule_;
  std::vector<double> reaches_;
  std::vector<TypeLaw> laws_;
  std::vector<std::array<double, 2>> components_;  ///< The mean and the squared scale of each type that has weight.
};

}  // namespace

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
      all.log_density += all.weights.back() * grid.log_density[i];
    }
  }
  return all;
}

std::vector<Divergence> divergences(const Truth& truth, std::span<const Period> periods,
                                    std::span<const std::vector<double>> rivals, Team& team) {
  // The more periods, the more of their errors cancel, and the fewer nodes each needs.
  const Rule rule{std::clamp(0.2 * std::pow(periods.size(), 0.25), 0.3, 0.7), 1e-9};
  std::vector<Divergence> values(periods.size() * rivals.size());
  team.split(periods.size(), 4e3, [&](std::size_t begin, std::size_t end) {
    Grid grid(truth, rule, rivals);
    std::vector<double> wrong;
    for (std::size_t t = begin; t < end; ++t) {
      grid.place(periods[t], t);
      for (std::size_t r = 0; r < rivals.size(); ++r) {
        grid.evaluate(rivals[r], 1 - truth.outcome, wrong);
        Divergence& value = values[t * rivals.size() + r];
        double overlap = 0;
        for (std::size_t i = 0; i < wrong.size(); ++i) {
          const double log_ratio = grid.log_density[i] - wrong[i];
          value.kl += grid.weights[i] * log_ratio;
          overlap += grid.weights[i] * std::exp(std::min(-log_ratio / 2, 300.0));
        }
        // The nodes cover the truth's mass alone, so an overlap below what lies past them is not resolved.
        value.bhattacharyya = -std::log(std::clamp(overlap, std::sqrt(rule.tail), 1.0));
      }
    }
  });
  std::vector<Divergence> means(rivals.size());
  for (std::size_t i = 0; i < values.size(); ++i) {
    means[i % means.size()].kl += values[i].kl / static_cast<double>(periods.size());
    means[i % means.size()].bhattacharyya += values[i].bhattacharyya / static_cast<double>(periods.size());
  }
  return means;
}

std::vector<double> noise_reaches(const Truth& truth, double tail) {
  constexpr double kRatio = 1.1;
  constexpr double kNegligible = -100;  // a log2 density
  std::vector<double> reaches;
  for (const TypeLayout& type : truth.model.layout().types) {
    with_part(Noises{}, type.noise, ExactSource{truth.theta.data(), nullptr}, [&](const auto& noise) {
      // Inward from far out. The density falls with the size, so each slice's inner end bounds its mass.
      const double peak = noise.log2_peak();
      double size = 1e8;
      while (peak + noise(size * size / 4) < kNegligible) size /= 2;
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
