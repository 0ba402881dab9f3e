#include "paper/inference/target.hpp"

#include "paper/kernel/sampler_kernels.hpp"

namespace pmbip::detail {

std::unique_ptr<Surrogate> Target::surrogate(int /*hypothesis*/) const { return nullptr; }

Draws prior_draws(std::size_t dimension, std::size_t count, Random& random) {
  Draws points(dimension, count);
  for (std::size_t block = 0; block < points.blocks(); ++block)
    sampler_kernels().normals(random(), dimension, points.block(block));
  return points;
}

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

Draws log_densities_of_each(const Target& target, const Draws& theta, Range range, int hypothesis, Team& team) {
  Draws densities(range.size(), theta.size());
  team.split(theta.blocks(), block_nanoseconds(range.size()) / 2, [&](std::size_t begin, std::size_t end) {
    for (std::size_t block = begin; block < end; ++block) {
      target.log_densities(theta.block(block), range, hypothesis, densities.block(block));
    }
  });
  return densities;
}

}  // namespace pmbip::detail
