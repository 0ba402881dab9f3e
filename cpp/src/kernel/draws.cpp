#include "kernel/draws.hpp"

#include <algorithm>

#include "kernel/kernels.hpp"
#include "model/layout.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

Draws to_parameters(const Layout& model, const Draws& points) {
  Draws theta(model.rows(), points.size());
  for (std::size_t block = 0; block < points.blocks(); ++block) {
    kernels().transform(model, points.block(block), theta.block(block));
  }
  return theta;
}

std::vector<double> log_likelihood_of_each(const Layout& model, const Draws& theta, Periods periods, int outcome,
                                           Team& team) {
  std::vector<double> values(theta.size());
  team.split(theta.blocks(), block_nanoseconds(periods.size()), [&](std::size_t begin, std::size_t end) {
    for (std::size_t block = begin; block < end; ++block) {
      kernels().log_likelihood(model, theta.block(block), periods, outcome, &values[block * kLanes]);
    }
  });
  return values;
}

std::vector<FastPeriod> narrow(std::span<const Period> periods) {
  std::vector<FastPeriod> narrowed(periods.size());
  std::ranges::transform(periods, narrowed.begin(), convert<float, double>);
  return narrowed;
}

}  // namespace pmbip::detail
