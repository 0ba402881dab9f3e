// Equation (4) at given parameters.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/markets.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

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
