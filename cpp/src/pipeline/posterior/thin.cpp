#include "pipeline/posterior/thin.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace pmbip::detail {
namespace {

/// The c with sum_i min(weights[i] / c, 1) = count, or 0 if no more than `count` weights are positive.
double cutoff(std::span<const float> weights, std::size_t count) {
  std::vector<float> light(weights.begin(), weights.end());
  std::erase(light, 0.0F);
  if (light.size() <= count) return 0;
  // Weights that reach the level are kept whole, which lowers the level for the rest.
  for (;;) {
    const double level = std::accumulate(light.begin(), light.end(), 0.0) / static_cast<double>(count);
    std::size_t left = 0;
    for (const float weight : light) {
      light[left] = weight;
      left += weight < level ? 1 : 0;
    }
    const std::size_t heavy = light.size() - left;
    if (heavy == 0 || heavy >= count) return level;  // in the second case the rest are lost in rounding
    light.resize(left);
    count -= heavy;
  }
}

}  // namespace

WeightedDraws thin(const WeightedDraws& draws, std::size_t count, double offset) {
  const double level = cutoff(draws.weights, count);
  WeightedDraws kept{Draws(draws.points.rows(), std::min(count, draws.weights.size())), {}, draws.dependence};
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

ParameterDraws to_parameter_draws(const WeightedDraws& draws) {
  const double total = std::accumulate(draws.weights.begin(), draws.weights.end(), 0.0);
  const std::size_t rows = draws.points.rows();
  const auto count = static_cast<std::size_t>(std::ranges::count_if(draws.weights, [](float w) { return w != 0; }));
  ParameterDraws result{std::vector<float>(count * rows), std::vector<double>(count), draws.dependence};
  for (std::size_t i = 0, kept = 0; i < draws.weights.size(); ++i) {
    if (draws.weights[i] == 0) continue;
    for (std::size_t row = 0; row < rows; ++row) result.points[kept * rows + row] = draws.points.at(row, i);
    result.weights[kept++] = draws.weights[i] / total;
  }
  return result;
}

}  // namespace pmbip::detail
