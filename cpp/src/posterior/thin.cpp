#include "posterior/thin.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pmbip::detail {
namespace {

/// The c with sum_i min(weights[i] / c, 1) = count, or 0 if no more than `count` weights are positive.
double cutoff(std::span<const float> weights, std::size_t count) {
  if (static_cast<std::size_t>(std::ranges::count_if(weights, [](float w) { return w > 0; })) <= count) return 0;
  double level = HUGE_VAL;
  for (;;) {
    double light = 0;
    std::size_t heavy = 0;
    for (const float weight : weights) {
      light += weight < level ? weight : 0.0F;
      heavy += weight < level ? 0 : 1;
    }
    if (heavy >= count) return level;  // the rest are lost in rounding
    const double next = light / static_cast<double>(count - heavy);
    if (next >= level) return level;
    level = next;
  }
}

}  // namespace

WeightedDraws thin(const WeightedDraws& draws, std::size_t count, double offset) {
  const double level = cutoff(draws.weights, count);
  WeightedDraws kept{Draws(draws.points.rows(), std::min(count, draws.weights.size())), {}};
  double credit = offset * level;
  for (std::size_t i = 0; i < draws.weights.size() && kept.weights.size() < count; ++i) {
    const float weight = draws.weights[i];
    if (weight == 0) continue;
    if (weight < level) {
      credit += weight;
      if (credit < level) continue;
      credit -= level;
    }
    kept.points.copy_draw(kept.weights.size(), draws.points, i);
    kept.weights.push_back(std::max(weight, static_cast<float>(level)));
  }
  kept.points.resize(kept.weights.size());
  kept.weights.resize(kept.points.size(), 0);
  return kept;
}

ParameterDraws to_parameter_draws(const Model& model, const WeightedDraws& draws) {
  const double total = std::accumulate(draws.weights.begin(), draws.weights.end(), 0.0);
  ParameterDraws result;
  std::vector<double> points;
  for (std::size_t i = 0; i < draws.weights.size(); ++i) {
    if (draws.weights[i] == 0) continue;
    for (std::size_t row = 0; row < model.dimension(); ++row) points.push_back(draws.points.at(row, i));
    result.weights.push_back(draws.weights[i] / total);
  }
  result.theta = model.parameters_at(points, result.weights.size());
  return result;
}

}  // namespace pmbip::detail
