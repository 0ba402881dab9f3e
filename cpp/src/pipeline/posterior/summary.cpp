// Moments and quantiles of weighted draws.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "pmbip/posterior.hpp"
#include "support/check.hpp"

namespace pmbip {
namespace {

using detail::require;

struct Weighted {
  double value, weight;
};

/// The least value with at least `mass` at or below it, by selection. Reorders the draws.
double quantile(std::span<Weighted> draws, double mass) {
  while (draws.size() > 1) {
    const std::size_t half = draws.size() / 2;
    std::ranges::nth_element(draws, draws.begin() + static_cast<std::ptrdiff_t>(half), {}, &Weighted::value);
    double below = 0;
    for (const Weighted& draw : draws.first(half)) below += draw.weight;
    draws = below >= mass ? draws.first(half) : draws.subspan(half);
    if (below < mass) mass -= below;
  }
  return draws.front().value;
}

}  // namespace

std::vector<ParameterSummary> summarize(std::span<const double> theta, std::span<const double> weights, double level) {
  require(level > 0 && level < 1, "level must lie strictly between 0 and 1, not ", level);
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  require(total > 0 && std::isfinite(total) && std::ranges::min(weights) >= 0,
          "weights must be finite, at least 0 and not all 0");
  require(theta.size() % weights.size() == 0, theta.size(), " values do not make ", weights.size(), " draws");
  require(std::ranges::all_of(theta, [](double value) { return std::isfinite(value); }), "draws must be finite");

  std::vector<ParameterSummary> summaries(theta.size() / weights.size());
  std::vector<Weighted> draws(weights.size());
  for (std::size_t column = 0; column < summaries.size(); ++column) {
    // Moments are taken about the first draw, so a fixed parameter has an sd of exactly 0.
    const double origin = theta[column];
    double shift = 0;
    double square = 0;
    for (std::size_t i = 0; i < draws.size(); ++i) {
      draws[i] = {theta[i * summaries.size() + column], weights[i] / total};
      shift += draws[i].weight * (draws[i].value - origin);
      square += draws[i].weight * (draws[i].value - origin) * (draws[i].value - origin);
    }
    summaries[column] = {origin + shift, std::sqrt(std::max(square - shift * shift, 0.0)),
                         quantile(draws, (1 - level) / 2), quantile(draws, 0.5), quantile(draws, (1 + level) / 2)};
  }
  return summaries;
}

}  // namespace pmbip
