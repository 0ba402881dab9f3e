// Neighbouring strikes and brackets correct each other.
//
// The unknowns are the log-odds u of the distribution function at the edges. Under a logistic law they lie on a line,
// and the prior penalises their curvature, as a smoothing spline does. Each contract's log-odds are a noisy reading of
// a function of u at its two ends, which is linearised about the coherent prices. The curvature is Cauchy, so a bend
// that precise prices insist on, such as a second mode, stays.
#include <algorithm>
#include <cmath>

#include "events/event.hpp"
#include "support/logistic.hpp"

namespace pmbip::detail {
namespace {

/// Iteratively reweighted least squares, for the Cauchy prior. It starts from the bends that the prices show.
constexpr int kRounds = 3;
/// Added to 4 p (1 - p), which then stays above 0.
constexpr double kLeastLevel = 0.02;
/// Added to the variance of u over the edges, so that a flat ladder has a scale too.
constexpr double kLeastSpread = 0.3;
/// Log-odds are linearised no nearer than this to a probability of 0 or 1.
constexpr double kLeastProbability = 1e-4;
/// Strikes beyond this probability rest near the lowest tick. They may lie anywhere, so they do not set the scale.
constexpr double kNearFloor = 0.017;
/// A young contract is noisier than its filter knows. In a ladder most of that shows as disorder, which is counted
/// elsewhere, so a strike counts as having at least this many bars.
constexpr double kLeastLadderBars = 10;
/// A logarithmic axis may leave this share of the unevenness of the strikes.
constexpr double kMostUneven = 0.4;

double inside(double probability) { return std::clamp(probability, kLeastProbability, 1 - kLeastProbability); }
double level(double probability) { return 4 * probability * (1 - probability) + kLeastLevel; }

/// The sum of the squared gaps, for a total of 1. It is least where they are even.
double unevenness(std::span<const double> points) {
  double sum = 0;
  for (std::size_t j = 1; j < points.size(); ++j) sum += std::pow(points[j] - points[j - 1], 2);
  return sum / std::pow(points.back() - points.front(), 2);
}

}  // namespace

// A venue spaces its strikes on the scale that suits the quantity. So the axis is the quantity or, where that spaces
// them far more evenly, its logarithm, measured from 0 or from one gap below the first strike, as suits deadlines.
void Event::choose_axis(std::size_t first, std::size_t last) {
  axis_ = edges;
  const std::size_t count = edges.size() - 2;
  const auto inner = [&](const std::vector<double>& values) {
    return std::span(values).subspan(first, last + 1 - first);
  };
  const double even = 1 / static_cast<double>(last - first);
  const double linear = unevenness(inner(axis_));
  double least = std::min(linear / 1.1, std::lerp(even, linear, kMostUneven));
  if (least <= even) return;
  for (const double origin : {0.0, 2 * edges[1] - edges[2]}) {
    if (origin >= edges[1]) continue;
    trial_ = edges;
    for (std::size_t j = 1; j <= count; ++j) trial_[j] = std::log(edges[j] - origin);
    if (const double found = unevenness(inner(trial_)); found < least) {
      least = found;
      axis_.swap(trial_);
    }
  }
}

void Event::measure_bends(double roughness) {
  const std::size_t count = edges.size() - 2;
  bends_.assign(count + 1, {});
  if (count < 3) return;
  std::size_t first = 1;
  std::size_t last = count;
  while (first + 2 < last && std::min(cdf[first], 1 - cdf[last]) < kNearFloor) {
    if (cdf[first] < kNearFloor) ++first;
    if (first + 2 < last && 1 - cdf[last] < kNearFloor) --last;
  }
  choose_axis(first, last);
  log_odds_.resize(count + 1);
  for (std::size_t j = 1; j <= count; ++j) log_odds_[j] = logit(inside(cdf[j]));
  const auto variance = [&](const std::vector<double>& values) {
    double weights = 0;
    double sum = 0;
    double squares = 0;
    for (std::size_t j = first; j <= last; ++j) {
      const double weight = level(cdf[j]);
      weights += weight;
      sum += weight * (values[j] - values[first]);
      squares += weight * std::pow(values[j] - values[first], 2);
    }
    return squares / weights - std::pow(sum / weights, 2);
  };
  // Distances are measured in the log-odds that a line through the ladder would cover.
  const double slope = std::sqrt((variance(log_odds_) + kLeastSpread) / variance(axis_));
  for (std::size_t j = 2; j < count; ++j) {
    // The mass of a cell with no contract is a guess, so the edges beside it say nothing of the shape.
    if (std::ranges::count(std::span(covered_).subspan(j - 2, 4), 0) > 0) continue;
    const double before = std::max(slope * (axis_[j] - axis_[j - 1]), 1e-3);
    const double after = std::max(slope * (axis_[j + 1] - axis_[j]), 1e-3);
    // Prices stop at a tick from 0 and 1, which bends the ladder there. So bends near those ends cost little.
    const double precision = level(cdf[j]) * 2 / (roughness * roughness * (before + after));
    const double value = (log_odds_[j + 1] - log_odds_[j]) / after - (log_odds_[j] - log_odds_[j - 1]) / before;
    bends_[j] = {1 / before, 1 / after, value, precision};
  }
}

void Event::smooth(const FairPriceFilter& venue) {
  const std::size_t count = edges.size() - 2;
  measure_bends(is_exclusive() ? venue.bracket_roughness : venue.roughness);
  slopes_.clear();
  for (const Member& member : members) {
    const double p = inside(member.probability);
    const auto slope = [&](std::size_t edge) {
      return is_one_sided(member) ? 1 : inside(cdf[edge]) * (1 - inside(cdf[edge])) / (p * (1 - p));
    };
    const double tail = std::pow(1 - 2 * p, 2) / (level(p) * std::sqrt(level(p)));
    // The filter's variance is itself a noisy estimate, which the siblings' steady.
    const double variance = member.variance + 0.5 * typical_variance_;
    const double early =
        venue.early_noise / std::max(static_cast<double>(member.bars), is_exclusive() ? 1 : kLeastLadderBars);
    const double noise =
        venue.noise_scale * variance + (venue.base_noise + venue.tail_noise * tail) * std::sqrt(variance) + early;
    // Brackets stay with their balanced book, since a sum that is off shows an error which they share.
    slopes_.push_back({-slope(member.from), slope(member.to), is_exclusive() ? 0 : member.start - member.fair,
                       member.open * noise + member.unseen + 1e-10});
  }

  for (int round = 0; round < (count < 3 ? 1 : kRounds); ++round) {
    for (std::size_t j = 2; j < count; ++j) {
      Bend& b = bends_[j];
      const double bend =
          b.value + (round == 0 ? -venue.bend_doubt * b.value
                                : squares_.value({{j - 1, b.before}, {j, -b.before - b.after}, {j + 1, b.after}}));
      b.weight = 2 * b.precision / (1 + b.precision * bend * bend);
    }
    squares_.reset(count, std::max<std::size_t>(widest_, 2));
    for (std::size_t i = 0; const Member& member : members) {
      const Slopes& s = slopes_[i++];
      squares_.add({{member.from, s.from}, {member.to, s.to}}, s.residual, 1 / s.variance);
    }
    for (std::size_t j = 1; j <= count; ++j) squares_.add({{j, 1}}, 0, 1e-5);
    for (std::size_t j = 2; j < count; ++j) {
      const Bend& b = bends_[j];
      squares_.add({{j - 1, b.before}, {j, -b.before - b.after}, {j + 1, b.after}}, -b.value, b.weight);
    }
    squares_.solve();
  }

  squares_.invert();
  for (std::size_t i = 0; Member& member : members) {
    const Slopes& s = slopes_[i++];
    member.fair += squares_.value({{member.from, s.from}, {member.to, s.to}});
    member.kept = std::clamp(squares_.variance({{member.from, s.from}, {member.to, s.to}}) / s.variance, 1e-6, 1.0);
  }
}

}  // namespace pmbip::detail
