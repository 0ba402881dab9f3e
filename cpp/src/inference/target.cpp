#include "inference/target.hpp"

namespace pmbip::detail {

Draws to_parameters(const Target& target, const Draws& points) {
  Draws theta(target.parameters(), points.size());
  for (std::size_t block = 0; block < points.blocks(); ++block)
    target.transform(points.block(block), theta.block(block));
  return theta;
}

std::vector<double> log_likelihood_of_each(const Target& target, const Draws& theta, Range range, int hypothesis,
                                           Team& team) {
  std::vector<double> values(theta.size());
  team.split(theta.blocks(), block_nanoseconds(range.size()), [&](std::size_t begin, std::size_t end) {
    for (std::size_t block = begin; block < end; ++block) {
      target.log_likelihood(theta.block(block), range, hypothesis, block_of(values, block));
    }
  });
  return values;
}

}  // namespace pmbip::detail
