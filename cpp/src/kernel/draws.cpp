#include "kernel/draws.hpp"

#include <algorithm>

#include "kernel/kernels.hpp"
#include "model/layout.hpp"

namespace pmbip::detail {

Draws to_parameters(const Layout& model, const Draws& points) {
  Draws theta(model.rows(), points.size());
  for (std::size_t block = 0; block < points.blocks(); ++block) {
    kernels().transform(model, points.block(block), theta.block(block));
  }
  return theta;
}

std::vector<FastPeriod> narrow(std::span<const Period> periods) {
  std::vector<FastPeriod> narrowed(periods.size());
  std::ranges::transform(periods, narrowed.begin(), convert<float, double>);
  return narrowed;
}

}  // namespace pmbip::detail
