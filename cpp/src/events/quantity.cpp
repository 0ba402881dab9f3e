#include "events/quantity.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "simd/number.hpp"
#include "support/check.hpp"
#include "support/normal.hpp"

namespace pmbip::detail {
namespace {

/// The most that a tail may hold for a number to be given. Were such a tail half as long again as the normal law makes
/// it, the mean or the standard deviation would move by a tenth of a standard deviation.
constexpr double kHeaviestTailForMean = 0.3;
constexpr double kHeaviestTail = 0.2;
constexpr double kHeaviestTailForSkew = 0.1;
/// A price is good to about two cents, so a quantile may lie that far into a tail, though never more than halfway.
constexpr double kPriceError = 0.02;
/// Strikes that hold less than this between them are a young ladder's first prints, and place no quantile.
constexpr double kLeastBetweenStrikes = 0.15;
/// Where one range between strikes holds more than this, the prices bound the spread and do not measure it.
constexpr double kFullestCell = 0.9;

// The histogram's bins. Their width adds under 0.3% to the standard deviation.
constexpr double kLeastBinsInCell = 4;
constexpr double kBinsInAll = 64;
constexpr double kTailBinProbits = 0.15;
constexpr double kLastProbit = 5.5;

constexpr std::array<unsigned, 2> kOpenTail{EventDoubt::open_lower_tail, EventDoubt::open_upper_tail};

/// E|X - value| - E|X - X'| / 2 (Gneiting and Raftery 2007), for a histogram whose bins may have no width.
double crps_of(std::span<const double> edges, std::span<const double> cdf, const Grid& grid, double value) {
  const double divide = grid.edge_above(value);
  double score = 0;
  double sum_below = 0;
  for (std::size_t j = 0; j + 1 < edges.size(); ++j) {
    const double mass = cdf[j + 1] - cdf[j];
    const double low = edges[j] - value;
    const double high = edges[j + 1] - value;
    const double middle = std::midpoint(low, high);
    double distance = std::abs(middle);
    if (const double width = edges[j + 1] - edges[j]; high > low) {
      const double cut = std::clamp(divide - value, low, high);
      if (cut > low && cut < high) distance = (high * high + low * low - 2 * cut * cut) / (2 * width);
      score -= mass * mass * (width - grid.step * grid.step / width) / 6;
    }
    score += mass * (distance - (middle * cdf[j] - sum_below));
    sum_below += mass * middle;
  }
  return std::max(score, 0.0);
}

}  // namespace

Quantity::Quantity(Strikes strikes, const Grid& grid)
    : strikes_(std::move(strikes)), grid_(grid), doubts_(grid.step > 0 ? 0U : unsigned{EventDoubt::continuous}) {
  if (Grid{}.holds_one_value(strikes_.edges.front(), strikes_.edges.back())) doubts_ |= EventDoubt::one_strike;
  add_tail(0);
  std::ranges::reverse(edges_);
  std::ranges::reverse(cdf_);
  add_cells();
  add_tail(1);
}

void Quantity::add_tail(std::size_t side) {
  const Tail& tail = strikes_.tails[side];
  const double start = side == 0 ? strikes_.edges.front() : strikes_.edges.back();
  const double mass = side == 0 ? strikes_.cdf.front() : 1 - strikes_.cdf.back();
  double width = std::max(kTailBinProbits * tail.scale, 1e-12 * std::abs(start) + 1e-300);
  if (grid_.step > 0) width = grid_.step * std::max(std::round(width / grid_.step), 1.0);
  const double probits = tail.scale > 0 ? width / tail.scale : HUGE_VAL;
  const double per_normal = mass / (normal_cdf(-tail.probit) + 1e-300);
  double beyond = 1;
  for (int bin = 1; beyond > 0; ++bin) {
    const double probit = tail.probit + bin * probits;
    beyond = probit < kLastProbit ? per_normal * normal_cdf(-probit) : 0;
    edges_.push_back(side == 0 ? start - bin * width : start + bin * width);
    cdf_.push_back(side == 0 ? beyond : 1 - beyond);
  }
}

void Quantity::add_cells() {
  const std::vector<double>& at = strikes_.edges;
  const std::size_t top = at.size() - 1;
  const auto width = [&](std::size_t j) { return at[j + 1] - at[j]; };
  const auto mass = [&](std::size_t j) { return strikes_.cdf[j + 1] - strikes_.cdf[j]; };
  const auto mean_density = [&](std::size_t j) { return mass(j) / width(j); };
  const auto density = [&](std::size_t j) {
    if (j == 0 || j == top) {
      const Tail& tail = strikes_.tails[j == 0 ? 0 : 1];
      return std::min(normal_density(tail.probit) / tail.scale, 3 * mean_density(j - j / top));
    }
    const double share = (width(j - 1) + 2 * width(j)) / (3 * (width(j - 1) + width(j)));
    return mass(j - 1) > 0 && mass(j) > 0 ? 1 / (share / mean_density(j - 1) + (1 - share) / mean_density(j)) : 0;
  };
  for (std::size_t j = 0; j <= top; ++j) {
    edges_.push_back(at[j]);
    cdf_.push_back(strikes_.cdf[j]);
    if (j == top || grid_.holds_one_value(at[j], at[j + 1])) continue;
    if (mass(j) > kFullestCell) {  // Nothing says where in it the probability lies, so it is left as one bin.
      doubts_ |= EventDoubt::coarse;
      continue;
    }
    const double start = width(j) * density(j);
    const double end = width(j) * density(j + 1);
    const double values = grid_.step > 0 ? std::round(width(j) / grid_.step) : HUGE_VAL;
    const double bins = std::min(values, std::ceil(kLeastBinsInCell + kBinsInAll * mass(j)));
    for (int bin = 1; bin < bins; ++bin) {
      const double t = grid_.step > 0 ? std::round(values * bin / bins) / values : bin / bins;
      const double below = t * (start + t * (3 * mass(j) - 2 * start - end + t * (start + end - 2 * mass(j))));
      edges_.push_back(at[j] + t * width(j));
      cdf_.push_back(std::min(std::max(cdf_.back(), strikes_.cdf[j] + below), strikes_.cdf[j + 1]));
    }
  }
}

bool Quantity::is_light(std::size_t side, double most) {
  if ((doubts_ & EventDoubt::one_strike) != 0) return false;
  if (strikes_.tails[side].priced <= most) return true;
  doubts_ |= kOpenTail[side];
  return false;
}

bool Quantity::are_light(double most) {
  const bool lower = is_light(0, most);
  return is_light(1, most) && lower;
}

void Quantity::describe(EventSummary& row) {
  row.lower_tail = strikes_.tails[0].priced;
  row.upper_tail = strikes_.tails[1].priced;
  const bool has_skew = are_light(kHeaviestTailForSkew);
  if (!are_light(kHeaviestTailForMean)) return;
  row.mean = 0;
  for (std::size_t j = 0; j + 1 < edges_.size(); ++j)
    row.mean += (cdf_[j + 1] - cdf_[j]) * std::midpoint(edges_[j], edges_[j + 1]);
  if (!are_light(kHeaviestTail) || (doubts_ & EventDoubt::coarse) != 0) return;
  double second = 0;
  double third = 0;
  for (std::size_t j = 0; j + 1 < edges_.size(); ++j) {
    const double distance = std::midpoint(edges_[j], edges_[j + 1]) - row.mean;
    const double within = std::max(square(edges_[j + 1] - edges_[j]) - square(grid_.step), 0.0) / 12;
    second += (cdf_[j + 1] - cdf_[j]) * (square(distance) + within);
    third += (cdf_[j + 1] - cdf_[j]) * distance * (square(distance) + 3 * within);
  }
  row.sd = std::sqrt(second);
  // If one value is all but certain, the skew is a ratio of two prices at the floor.
  const double likeliest =
      cdf_at_edge(grid_.edge_above(grid_.nearest(row.mean))) - cdf_at_edge(grid_.edge_below(grid_.nearest(row.mean)));
  if (likeliest > 1 - 2 * kPriceError) {
    doubts_ |= EventDoubt::certain;
  } else if (has_skew) {
    row.skew = third / (second * row.sd);
  }
}

double Quantity::quantile(double level) {
  for (std::size_t side = 0; side < 2; ++side) {
    const double beyond = side == 0 ? level : 1 - level;
    if (!is_light(side, beyond + std::min(beyond, kPriceError))) return kUnknown;
  }
  if (strikes_.tails[0].priced + strikes_.tails[1].priced > 1 - kLeastBetweenStrikes) return kUnknown;
  const auto j = static_cast<std::size_t>(std::ranges::lower_bound(cdf_, level) - cdf_.begin()) - 1;
  const double found = std::lerp(edges_[j], edges_[j + 1], (level - cdf_[j]) / (cdf_[j + 1] - cdf_[j]));
  if (grid_.step == 0) return grid_.holds_one_value(edges_[j], edges_[j + 1]) ? edges_[j + 1] : found;
  return grid_.nearest(std::min(std::max(found, edges_[j] + grid_.step / 2), edges_[j + 1] - grid_.step / 2));
}

double Quantity::cdf_at_edge(double edge) const {
  const auto above = static_cast<std::size_t>(std::ranges::upper_bound(edges_, edge) - edges_.begin());
  if (above == 0 || above == edges_.size()) return above == 0 ? 0 : 1;
  return std::lerp(cdf_[above - 1], cdf_[above], (edge - edges_[above - 1]) / (edges_[above] - edges_[above - 1]));
}

double Quantity::cdf(double value) {
  if (std::isinf(value)) return value > 0 ? 1 : 0;
  const double edge = grid_.edge_above(value);
  if (edge < strikes_.edges.front() && !is_light(0, kHeaviestTail)) return kUnknown;
  if (edge > strikes_.edges.back() && !is_light(1, kHeaviestTail)) return kUnknown;
  return cdf_at_edge(edge);
}

void Quantity::score(const Realised& realised, EventSummary& row) {
  row.realised = realised.value;
  row.surprise = realised.value - row.mean;
  if (are_light(kHeaviestTail)) row.crps = crps_of(edges_, cdf_, grid_, realised.value);
  // The transform is drawn evenly from the probability of the realised value (Czado, Gneiting and Held 2009). Where
  // that value lies in a tail of unknown shape, the whole tail counts as one value, which keeps the transform uniform.
  const double under = grid_.edge_below(realised.value);
  const double over = grid_.edge_above(realised.value);
  std::pair range(cdf_at_edge(under), cdf_at_edge(over));
  if (over <= strikes_.edges.front() && !is_light(0, kHeaviestTail)) range = {0, strikes_.cdf.front()};
  if (over > strikes_.edges.back() && !is_light(1, kHeaviestTail)) range = {strikes_.cdf.back(), 1};
  row.pit = std::lerp(range.first, range.second, realised.uniform);
}

}  // namespace pmbip::detail

double pmbip::crps(std::span<const double> values, std::span<const double> probabilities, double realised) {
  detail::require(values.size() == probabilities.size() && std::ranges::is_sorted(values),
                  "the values must be in rising order, with one probability each");
  std::vector<double> edges;
  std::vector<double> cdf;
  double total = 0;
  for (std::size_t i = 0; i < values.size(); ++i) {
    edges.insert(edges.end(), 2, values[i]);
    cdf.push_back(total);
    cdf.push_back(total += probabilities[i]);
  }
  return detail::crps_of(edges, cdf, {}, realised);
}
