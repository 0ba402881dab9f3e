// A contract cannot trade below the lowest tick, and nobody is paid for selling it down to there. So far contracts rest
// at a cent or a few, however unlikely they are. Taken as probabilities, they would decide the mean and the variance.
#include "events/strikes.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "events/floors.hpp"
#include "support/normal.hpp"

namespace pmbip::detail {
namespace {

/// A tail's slope is measured over at least this many probits, so that the rounding of two prices does not decide it.
constexpr double kChord = 0.8;
/// A price up to kCheap is also a bound if the ladder falls to it kFlat times more slowly than the tail before it did,
/// by more than rounding.
constexpr double kFlat = 4;
constexpr double kHalfTick = 0.005;
/// A bound that is this many usual gaps from the strike before it does not say where the probability between them lies.
constexpr double kFar = 4;
/// A far strike under this probability is such a bound, whatever the tick.
constexpr double kNegligible = 0.01;

double probit(double probability) { return normal_quantile(std::clamp(probability, kPriceBound, 1 - kPriceBound)); }

/// The distribution function at the finite edges. Each bracket at the floor gets what the event's smooth law gives it,
/// and the others share the rest.
std::vector<double> cdf_of_brackets(const Event& event) {
  const std::vector<double> fitted = floor_masses(event);
  if (fitted.empty()) return {event.cdf.begin() + 1, event.cdf.end() - 1};
  std::vector<double> mass(fitted.size());
  std::adjacent_difference(event.cdf.begin() + 1, event.cdf.end(), mass.begin());
  double priced = 0;
  double hidden = 0;
  for (const Member& member : event.members) {
    if (!is_bounded_by_floor(member)) continue;
    priced += mass[member.from];
    hidden += fitted[member.from];
  }
  const double scale = std::max(1 - priced, kCheap) / std::max(1 - hidden, kCheap);
  for (const Member& member : event.members) {
    if (is_bounded_by_floor(member)) mass[member.from] = fitted[member.from] * scale;
  }
  std::partial_sum(mass.begin(), mass.end(), mass.begin());
  const double total = mass.back();
  mass.pop_back();
  for (double& value : mass) value /= total;
  return mass;
}

struct Point {
  double edge, cdf, probit;
  bool at_floor = false;
};

/// The points of the quantity's negative, so that the code for the upper tail serves the lower.
void mirror(std::vector<Point>& points) {
  std::ranges::reverse(points);
  for (Point& point : points) point = {-point.edge, 1 - point.cdf, -point.probit, point.at_floor};
}

/// The probits gained for each unit of the quantity, on the way up to the last of these points.
double final_slope(std::span<const Point> points) {
  const Point& last = points.back();
  const auto inner = std::ranges::upper_bound(points, last.probit - kChord, {}, &Point::probit);
  const Point& from = inner == points.begin() ? *inner : inner[-1];
  return &from == &last ? 0 : (last.probit - from.probit) / (last.edge - from.edge);
}

/// Drops the points above the first whose price is only a bound. That one takes the value that the tail before it leads
/// to, if the bound allows it. Returns the probability above the last point that is left, as it was priced.
double trim_upper_tail(std::vector<Point>& points, double usual_gap) {
  double least = -HUGE_VAL;  // The probit that even a very heavy tail has reached.
  for (std::size_t j = 1; j < points.size(); ++j) {
    const Point before = points[j - 1];
    const double price = 1 - points[j].cdf;
    if (price > kCheap) continue;
    const double gap = points[j].edge - before.edge;
    const double rise = final_slope(std::span(points).first(j)) * gap;
    least = std::max(least, before.probit) + rise / kFlat;
    const bool is_bound = points[j].at_floor || price > normal_cdf(-least) + kHalfTick;
    const bool is_far = gap > kFar * std::max(usual_gap, j > 1 ? before.edge - points[j - 2].edge : 0);
    if (is_far && (is_bound || price < kNegligible)) {
      points.resize(j);
      break;
    }
    if (!is_bound) continue;
    points.resize(j + 1);
    if (const double probit = before.probit + rise; probit > points[j].probit)
      points[j] = {points[j].edge, std::max(normal_cdf(probit), points[j].cdf), probit};
    return price;
  }
  return 1 - points.back().cdf;
}

double median_gap(std::span<const Point> points) {
  std::vector<double> gaps;
  for (std::size_t j = 1; j < points.size(); ++j) gaps.push_back(points[j].edge - points[j - 1].edge);
  if (gaps.empty()) return 0;
  const auto middle = gaps.begin() + (std::ssize(gaps) - 1) / 2;
  std::ranges::nth_element(gaps, middle);
  return *middle;
}

}  // namespace

Strikes informative_strikes(const Event& event) {
  const bool has_brackets = event.shape == Shape::brackets;
  std::vector<Point> points;
  for (const double cdf :
       has_brackets ? cdf_of_brackets(event) : std::vector(event.cdf.begin() + 1, event.cdf.end() - 1))
    points.push_back({event.edges[points.size() + 1], cdf, probit(cdf)});
  for (const Member& member : event.members) {
    if (!has_brackets && member.at_floor && event.is_one_sided(member)) points[member.strike() - 1].at_floor = true;
  }

  Strikes strikes;
  if (has_brackets) {  // Those at the floor on either side are a tail too, since only a law places their probability.
    const auto below = [&](std::size_t edge) {
      return edge == 0 ? 0 : edge > points.size() ? 1 : points[edge - 1].cdf;
    };
    const auto lowest = std::ranges::find_if_not(event.members, is_bounded_by_floor);
    const auto highest = std::find_if_not(event.members.rbegin(), event.members.rend(), is_bounded_by_floor);
    if (lowest != event.members.end()) strikes.tails = {{{below(lowest->from)}, {1 - below(highest->to)}}};
  }
  const double usual_gap = median_gap(points);
  for (Tail& tail : strikes.tails) {
    mirror(points);
    tail.priced = std::max(tail.priced, trim_upper_tail(points, usual_gap));
  }
  for (Tail& tail : strikes.tails) {
    mirror(points);
    tail.probit = points.back().probit;
    tail.scale = std::min((points.back().edge - points.front().edge) / kChord, 1 / (final_slope(points) + 1e-300));
  }
  for (const Point& point : points) {
    strikes.edges.push_back(point.edge);
    strikes.cdf.push_back(point.cdf);
  }
  return strikes;
}

}  // namespace pmbip::detail
