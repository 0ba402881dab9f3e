#include "events/learn.hpp"

#include <array>
#include <cmath>
#include <deque>

#include "data/groups.hpp"
#include "events/event.hpp"
#include "fair/learn.hpp"
#include "fair/markets.hpp"
#include "support/newton.hpp"
#include "support/team.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;

constexpr Index kCount = std::ranges::count(kFilterParameters, Learner::siblings, &FilterParameter::learner);
/// Forecasts are made when these shares of an event's time have passed.
constexpr std::array kShares{0.15, 0.35, 0.55, 0.75};
/// Each is scored against the contract's own fair price when this much more has.
constexpr double kShareAhead = 0.25;
/// More contracts would hardly change so few numbers.
constexpr std::size_t kMostContracts = 1000;
/// A contract's later price is worth about this many outcomes, as it is that much less noisy.
constexpr double kWorth = 8;

/// A point holds the filter's coordinates, then an intercept and an extra slope. Those two keep the parameters from
/// standing in for an overround or for timid prices, which the anchor corrects.
FairPriceFilter siblings_at(const FairPriceFilter& filter, const VectorXd& point) {
  return filter_at(filter, Learner::siblings, point);
}

/// Events as they stood at the cuts, and what their contracts were later worth.
struct Cases {
  const FairPriceFilter& filter;
  std::vector<std::vector<Standing>> events{};  ///< Standing::market is a position in the next two.
  std::vector<double> later{}, weight{};

  void add(std::span<const History> histories, std::span<const double> weights, std::span<const std::size_t> markets) {
    std::vector<History> whole;
    for (const std::size_t market : markets) whole.push_back(histories[market]);
    Team team({.threads = 1});
    const auto paths = trace_beliefs(filter, whole, team);
    const EventClock clock(histories, markets);
    for (const double share : kShares) {
      auto& standings = events.emplace_back();
      const std::vector<std::size_t> bars = clock.bars_until(share);
      const std::vector<std::size_t> later_bars = clock.bars_until(share + kShareAhead);
      for (std::size_t k = 0; k < markets.size(); ++k) {
        if (bars[k] == 0) continue;
        const Belief& then = paths[k][bars[k] - 1];
        const std::vector<double> times = bar_times(whole[k], has_times(whole[k]));
        const Clock own{has_times(whole[k]) ? times[0] : kUnknown, times[bars[k] - 1], bars[k]};
        standings.push_back({later.size(), whole[k].contract, Schedule().note(whole[k]), own, then});
        later.push_back(paths[k][later_bars[k] - 1].price());
        // A price that has not moved since would only confirm itself.
        weight.push_back(
            paths[k][later_bars[k] - 1].log_odds == then.log_odds ? 0 : weights[markets[k]] * kWorth / kShares.size());
      }
    }
  }

  [[nodiscard]] ArrayXd log_odds(const VectorXd& point, Team& team) const {
    const FairPriceFilter trial = siblings_at(filter, point);
    ArrayXd values = ArrayXd::Zero(std::ssize(later));
    team.split(events.size(), 2000, [&](std::size_t first, std::size_t last) {
      for (Event event; first < last; ++first) {
        event.read(trial, events[first]);
        for (const Member& member : event.members) values[static_cast<Index>(member.market)] = member.fair;
      }
    });
    team.check();
    return point[kCount] + (1 + point[kCount + 1]) * values;
  }
};

}  // namespace

FairPriceFilter learn_siblings(const FairPriceFilter& filter, std::span<const History> histories,
                               std::span<const double> weights, const Execution& execution) {
  Cases cases{filter};
  for (std::size_t count = 0; const auto& markets : events_of(histories, &History::contract)) {
    if (markets.size() < 2 || count >= kMostContracts) continue;
    cases.add(histories, weights, markets);
    count += markets.size();
  }
  if (cases.events.empty()) return filter;
  const ArrayXd later = ArrayXd::Map(cases.later.data(), std::ssize(cases.later));
  const ArrayXd weight = ArrayXd::Map(cases.weight.data(), later.size());

  Team team(execution);
  // The search expands about the point that it has just tried.
  VectorXd tried;
  ArrayXd z;
  const auto move_to = [&](const VectorXd& point) {
    if (tried.size() == 0 || point != tried) z = cases.log_odds(tried = point, team);
  };
  const auto log_posterior = [&](const MatrixXd& point) -> VectorXd {
    move_to(point);
    const double fit = (weight * (later * z - z.max(0.0) - (1 + (-z.abs()).exp()).log())).sum();
    return VectorXd::Constant(1, fit - 0.5 * point.squaredNorm());
  };
  // Gauss-Newton, with the forecasts' derivatives by differences. A parameter that these events do not use, as a ladder
  // does not use the brackets', is tried only once.
  MatrixXd slopes = MatrixXd::Ones(later.size(), kCount + 2);
  const auto expand = [&](const VectorXd& point) -> Quadratic {
    const Index size = point.size();
    move_to(point);
    for (Index k = 0; k < kCount; ++k) {
      if (slopes.col(k).isZero(0)) continue;
      slopes.col(k) = (cases.log_odds(point + kDifferenceStep * VectorXd::Unit(size, k), team) - z) / kDifferenceStep;
    }
    slopes.col(kCount + 1) = (z - point[kCount]) / (1 + point[kCount + 1]);
    const ArrayXd p = 1 / (1 + (-z).exp());
    const VectorXd information = weight * p * (1 - p);
    const VectorXd residual = weight * (later - p);
    const MatrixXd transposed = slopes.transpose();
    return {point, product(transposed, residual) - point,
            product(transposed, information.asDiagonal() * slopes) + MatrixXd::Identity(size, size)};
  };
  const NewtonProblem problem{expand, log_posterior, /*negligible_gain=*/0.2, /*longest_step=*/1.5};
  return siblings_at(filter, maximise_by_newton(problem, VectorXd::Zero(kCount + 2)).local.centre);
}

}  // namespace pmbip::detail
