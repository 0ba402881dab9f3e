#include "events/learn.hpp"

#include <array>
#include <cmath>
#include <deque>

#include "events/moments.hpp"
#include "inference/newton.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;

constexpr std::array kLearnt{&Siblings::noise_scale, &Siblings::base_noise, &Siblings::tail_noise,
                             &Siblings::early_noise, &Siblings::common_noise};
constexpr Index kCount = kLearnt.size();
/// Forecasts are made when these shares of an event's time have passed.
constexpr std::array kShares{0.2, 0.4, 0.6, 0.8};
/// More contracts would hardly change so few numbers.
constexpr std::size_t kMostContracts = 1000;
/// A contract's later price is worth about this many outcomes, as it is that much less noisy.
constexpr double kWorth = 8;
/// Of the prior on the log of each setting, about its default.
constexpr double kPriorSd = 1;

/// A point holds the logs of the settings over their defaults, then an intercept and an extra slope. Those two keep the
/// settings from standing in for an overround or for timid prices, which the anchor corrects.
Siblings siblings_at(const VectorXd& point) {
  Siblings siblings;
  for (Index k = 0; k < kCount; ++k) siblings.*kLearnt[k] *= std::exp(std::clamp(kPriorSd * point[k], -6.0, 6.0));
  return siblings;
}

/// Events as they stood at the cuts, and what their contracts were later worth.
struct Cases {
  std::vector<std::vector<Member>> events;  ///< Member::market is a position in the next two.
  std::vector<double> later, weight;

  void add(const FairPriceFilter& filter, std::span<const History> histories, std::span<const double> weights,
           const Events& grouped, std::span<const std::size_t> chosen, const Execution& execution) {
    std::vector<History> cut;
    std::deque<std::vector<Column>> columns;
    std::vector<Contract> contracts;
    std::vector<History> whole;
    std::vector<std::size_t> whole_of;
    std::vector<std::vector<std::size_t>> groups;
    for (const std::size_t event : chosen) {
      const auto markets = grouped.markets(event);
      for (const double share : kShares) {
        const std::vector<std::size_t> bars = bars_until(histories, markets, share);
        auto& group = groups.emplace_back();
        for (std::size_t k = 0; k < markets.size(); ++k) {
          if (bars[k] == 0) continue;
          group.push_back(cut.size());
          cut.push_back(histories[markets[k]].first(bars[k], columns.emplace_back()));
          contracts.push_back(grouped.contracts()[markets[k]]);
          whole_of.push_back(whole.size() + k);
          weight.push_back(weights[markets[k]] * kWorth / kShares.size());
        }
      }
      for (const std::size_t market : markets) whole.push_back(histories[market]);
    }
    const std::vector<FairPrice> then = fair_prices(filter, cut, execution);
    const std::vector<FairPrice> last = fair_prices(filter, whole, execution);
    std::vector<Evidence> evidence;
    for (std::size_t i = 0; i < cut.size(); ++i) {
      evidence.push_back({.fair_price = then[i].price(), .fair_variance = then[i].variance});
      later.push_back(last[whole_of[i]].price());
      // A price that has not moved since would only confirm itself.
      if (last[whole_of[i]].log_odds == then[i].log_odds) weight[i] = 0;
    }
    const std::vector<Clock> clocks = clocks_of(cut);
    for (Event event; const auto& group : groups) {
      take_latest(event, contracts, group, clocks, evidence);
      events.push_back(event.members);
    }
  }

  [[nodiscard]] ArrayXd log_odds(const VectorXd& point, Team& team) const {
    const Siblings siblings = siblings_at(point);
    ArrayXd values(later.size());
    team.split(events.size(), 2000, [&](std::size_t first, std::size_t last) {
      for (Event event; first < last; ++first) {
        event.members = events[first];
        event.read_fair_prices(siblings);
        for (const Member& member : event.members) values[static_cast<Index>(member.market)] = member.fair;
      }
    });
    team.check();
    return point[kCount] + (1 + point[kCount + 1]) * values;
  }
};

}  // namespace

Siblings learn_siblings(const FairPriceFilter& filter, std::span<const History> histories,
                        std::span<const Contract> contracts, std::span<const double> weights,
                        const Execution& execution) {
  const Events grouped(contracts);
  std::vector<std::size_t> chosen;
  for (std::size_t event = 0, count = 0; event < grouped.size() && count < kMostContracts; ++event) {
    if (grouped.markets(event).size() < 2) continue;
    chosen.push_back(event);
    count += grouped.markets(event).size();
  }
  if (chosen.empty()) return {};
  Cases cases;
  cases.add(filter, histories, weights, grouped, chosen, execution);
  const ArrayXd later = ArrayXd::Map(cases.later.data(), std::ssize(cases.later));
  const ArrayXd weight = ArrayXd::Map(cases.weight.data(), later.size());

  Team team(execution);
  const auto log_posterior = [&](const MatrixXd& point) -> VectorXd {
    const ArrayXd z = cases.log_odds(point, team);
    const double fit = (weight * (later * z - z.max(0.0) - (1 + (-z.abs()).exp()).log())).sum();
    return VectorXd::Constant(1, fit - 0.5 * point.squaredNorm());
  };
  // Gauss-Newton, with the forecasts' derivatives by differences.
  const auto expand = [&](const VectorXd& point) -> Quadratic {
    const Index size = point.size();
    const ArrayXd z = cases.log_odds(point, team);
    MatrixXd slopes(z.size(), size);
    for (Index k = 0; k < kCount; ++k) {
      slopes.col(k) = (cases.log_odds(point + kDifferenceStep * VectorXd::Unit(size, k), team) - z) / kDifferenceStep;
    }
    slopes.col(kCount).setOnes();
    slopes.col(kCount + 1) = (z - point[kCount]) / (1 + point[kCount + 1]);
    const ArrayXd p = 1 / (1 + (-z).exp());
    const VectorXd information = weight * p * (1 - p);
    const VectorXd residual = weight * (later - p);
    const MatrixXd transposed = slopes.transpose();
    return {point, product(transposed, residual) - point,
            product(transposed, information.asDiagonal() * slopes) + MatrixXd::Identity(size, size)};
  };
  const NewtonProblem problem{expand, log_posterior, /*negligible_gain=*/0.05, /*longest_step=*/1.5};
  return siblings_at(maximise_by_newton(problem, VectorXd::Zero(kCount + 2)).local.centre);
}

}  // namespace pmbip::detail
