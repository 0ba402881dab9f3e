// A model's parameters at given points, and equations (3) and (4) at given parameters.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "market/markets.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

std::vector<double> Model::parameters_at(std::span<const double> points, std::size_t count) const {
  require(points.size() == count * dimension(), count, " points need ", count * dimension(), " values, not ",
          points.size());
  require(std::ranges::all_of(points, [](double value) { return std::abs(value) <= kLargest; }),
          "points must be finite and at most ", kLargest, " in size");
  Draws latent(dimension(), count);
  for (std::size_t draw = 0, i = 0; draw < count; ++draw) {
    for (std::size_t row = 0; row < latent.rows(); ++row) latent.at(row, draw) = static_cast<float>(points[i++]);
  }
  const Draws theta = to_parameters(*layout_, latent);
  std::vector<double> values(count * theta.rows());
  for (std::size_t draw = 0, i = 0; draw < count; ++draw) {
    for (std::size_t row = 0; const Prior& prior : priors()) {
      // Clamping undoes single precision's rounding of the bounds and of the fixed values.
      values[i++] = std::clamp<double>(theta.at(row++, draw), prior.lower, prior.upper);
    }
  }
  return values;
}

std::vector<double> Model::log_density(std::span<const Period> periods, std::span<const double> theta,
                                       int outcome) const {
  check_parameters(theta);
  require_outcome(outcome);
  std::vector<double> values(periods.size());
  kernels().exact_log_densities(*layout_, theta.data(), periods, outcome, values.data());
  return values;
}

std::vector<double> log_likelihood(const Model& model, std::span<const History> histories,
                                   std::span<const double> thetas, std::span<const int> outcomes, Precision precision,
                                   const Execution& execution) {
  const Layout& layout = model.layout();
  const std::size_t rows = layout.rows();
  const std::size_t draws = thetas.size() / rows;
  require(thetas.size() == draws * rows, "each parameter vector needs ", rows, " values");
  require_outcomes(outcomes, histories.size());
  for (std::size_t draw = 0; draw < draws; ++draw) model.check_parameters(thetas.subspan(draw * rows, rows));

  // The last block is filled with copies of the last draw.
  Draws lanes(rows, precision == Precision::single ? draws : 0);
  for (std::size_t draw = 0; draw < lanes.size(); ++draw) {
    for (std::size_t row = 0; row < rows; ++row) {
      lanes.at(row, draw) = static_cast<float>(thetas[std::min(draw, draws - 1) * rows + row]);
    }
  }

  std::vector<double> values(histories.size() * draws);
  const auto evaluate = [&](Team& team, std::size_t market, const Prepared& prepared) {
    const std::vector<Period>& periods = prepared.periods;
    const std::vector<FastPeriod> fast = narrow(periods);
    team.split(blocks_for(draws), block_nanoseconds(periods.size()), [&](std::size_t begin, std::size_t end) {
      std::array<double, kLanes> sums{};
      std::vector<double> densities(precision == Precision::single ? 0 : periods.size());
      for (std::size_t block = begin; block < end; ++block) {
        const std::size_t first = block * kLanes;
        const std::size_t count = std::min(kLanes, draws - first);
        if (precision == Precision::single) {
          kernels().log_likelihood(layout, lanes.block(block), fast, outcomes[market], sums.data());
        } else {
          for (std::size_t lane = 0; lane < count; ++lane) {
            kernels().exact_log_densities(layout, &thetas[(first + lane) * rows], periods, outcomes[market],
                                          densities.data());
            sums[lane] = std::accumulate(densities.begin(), densities.end(), 0.0);
            team.check();
          }
        }
        std::copy_n(sums.begin(), count, &values[market * draws + first]);
      }
    });
  };
  for_each_market(model, histories, {}, execution, evaluate, 4 * blocks_for(draws));
  return values;
}

}  // namespace pmbip
