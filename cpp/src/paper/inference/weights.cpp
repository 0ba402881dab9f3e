#include "paper/inference/weights.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <functional>
#include <numeric>
#include <stdexcept>

#include "paper/kernel/draws.hpp"

namespace pmbip::detail {
namespace {

/// The `count` largest weights, in falling order.
std::vector<float> largest(std::span<const float> weights, std::size_t count) {
  // The least of the maxima of `count` runs is a floor that at least `count` weights reach.
  const std::size_t run = weights.size() / count;
  std::vector<float> tops(weights.begin(), weights.begin() + static_cast<std::ptrdiff_t>(count));
  for (std::size_t i = 1; i < run; ++i) {
    for (std::size_t j = 0; j < count; ++j) tops[j] = std::max(tops[j], weights[i * count + j]);
  }
  const float floor = std::ranges::min(tops);
  tops.resize(weights.size());
  std::size_t kept = 0;
  for (const float weight : weights) {
    tops[kept] = weight;
    kept += weight >= floor ? 1 : 0;
  }
  tops.resize(kept);
  std::ranges::nth_element(tops, tops.begin() + static_cast<std::ptrdiff_t>(count - 1), std::greater{});
  tops.resize(count);
  std::ranges::sort(tops, std::greater{});
  return tops;
}

/// The mean of log(1 + rate * excess), with one logarithm for every eight terms.
double mean_log(const std::vector<double>& excesses, double rate) {
  double total = 0;
  for (std::size_t first = 0; first < excesses.size(); first += 8) {
    double product = 1;
    for (std::size_t i = first; i < std::min(first + 8, excesses.size()); ++i) product *= 1 + rate * excesses[i];
    total += std::log(product);
  }
  return total / static_cast<double>(excesses.size());
}

}  // namespace

double effective_size(std::span<const float> weights) {
  Lanes sums{};
  Lanes square_sums{};
  for (std::size_t start = 0; start < weights.size(); start += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      sums[lane] += weights[start + lane];
      square_sums[lane] += weights[start + lane] * weights[start + lane];
    }
  }
  const double sum = std::accumulate(sums.begin(), sums.end(), 0.0);
  return sum * sum / std::accumulate(square_sums.begin(), square_sums.end(), 0.0);
}

std::vector<std::size_t> systematic_picks(std::span<const float> weights, std::size_t count, double offset) {
  // Positions are whole numbers of 2^-32 picks, whose running sum is exact and quick. Each index writes itself at the
  // first pick that lies past the earlier weights; later ones overwrite those that got no pick. So there is no
  // branch to mispredict.
  constexpr double kUnit = 0x1p32;
  const double total = std::reduce(weights.begin(), weights.end(), 0.0, [](double a, double b) { return a + b; });
  if (!(total > 0 && std::isfinite(total))) throw std::runtime_error("the posterior's weights are not finite");
  const double scale = kUnit * static_cast<double>(count) / total;
  std::vector<std::size_t> picks(count + 2, 0);
  auto position = static_cast<std::int64_t>(kUnit * (1 - offset));
  for (std::size_t index = 0; index < weights.size(); ++index) {
    picks[static_cast<std::size_t>(position) >> 32U] = index;
    position += static_cast<std::int64_t>(weights[index] * scale);
  }
  picks.resize(count);
  for (std::size_t i = 1; i < count; ++i) picks[i] = std::max(picks[i], picks[i - 1]);
  return picks;
}

// The estimator is the profile-likelihood average of Zhang and Stephens (2009).
double pareto_k(std::span<const float> weights) {
  const auto size = static_cast<double>(weights.size());
  const auto tail = static_cast<std::size_t>(std::min(size / 5, 3 * std::sqrt(size)));
  if (tail < 5) return 0;
  const std::vector<float> top = largest(weights, tail + 1);
  if (top.front() - top.back() <= 1e-4 * top.front()) return 0;  // even to within rounding
  std::vector<double> excesses(tail);
  for (std::size_t i = 0; i < tail; ++i) excesses[i] = (top[i] - top.back()) / (top.front() - top.back());
  const double quartile = std::max(excesses[tail - 1 - tail / 4], 1e-20);

  const auto n = static_cast<double>(tail);
  const std::size_t grid = 20 + static_cast<std::size_t>(std::sqrt(n));
  std::vector<double> rates(grid);
  std::vector<double> profile(grid);
  for (std::size_t j = 0; j < grid; ++j) {
    rates[j] = (std::sqrt(static_cast<double>(grid) / (static_cast<double>(j) + 0.5)) - 1) / (3 * quartile) - 1;
    if (std::abs(rates[j]) < 1e-6) rates[j] = 1e-6;
    const double shape = mean_log(excesses, rates[j]);
    profile[j] = n * (std::log(rates[j] / shape) - shape);
  }
  const double best = std::ranges::max(profile);
  double rate = 0;
  double mass = 0;
  for (std::size_t j = 0; j < grid; ++j) {
    const double weight = std::exp(profile[j] - best);
    rate += weight * rates[j];
    mass += weight;
  }
  // A weak prior at 0.5, worth ten points, steadies short tails.
  return (n * mean_log(excesses, rate / mass) + 5) / (n + 10);
}

}  // namespace pmbip::detail
