#include "inference/importance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "inference/weights.hpp"

namespace pmbip::detail {

void Batch::resize(std::size_t count) {
  points.resize(count);
  for (std::vector<double>& values : log_likelihood) values.resize(count);
  log_ratio.resize(count);
}

WeightSums Batch::weigh(int outcome, double beta, std::vector<float>& weights, std::size_t first) const {
  weights.resize(size() - first);
  return sampler_kernels().weigh(&log_likelihood[outcome][first], &log_ratio[first], beta, weights.size(),
                                 weights.data());
}

namespace {

double weight_of(const Mixture& mixture) {
  double total = 0;
  for (const Source& source : mixture.sources) total += source.cluster.weight;
  return total;
}

/// Appends `blocks` of a round's `round_blocks`.
void append(Batch& batch, const Problem& problem, const Mixture& mixture, std::size_t blocks, std::size_t round_blocks,
            std::uint64_t key) {
  std::vector<float> shares;
  for (const Source& source : mixture.sources) shares.push_back(static_cast<float>(source.cluster.weight));
  const std::vector<std::size_t> dealt = systematic_picks(shares, blocks, 0.5);

  std::vector<Component> components;
  std::vector<std::size_t> ends;
  for (auto begin = dealt.begin(); begin != dealt.end();) {
    const auto end = std::upper_bound(begin, dealt.end(), *begin);
    Source source = mixture.sources[*begin];
    source.cluster.weight = static_cast<double>(end - begin) / static_cast<double>(round_blocks);
    components.push_back(source.guarded ? make_guarded_component(source.cluster)
                                        : make_component(source.cluster, source.half_degrees, source.inflation));
    ends.push_back(static_cast<std::size_t>(end - dealt.begin()));
    begin = end;
  }

  const std::size_t first = batch.size() / kLanes;
  batch.resize((first + blocks) * kLanes);
  const Target& target = problem.target;
  const SamplerKernels& kernel = sampler_kernels();
  const double nanoseconds = kGroup * block_nanoseconds(problem.target.observations());
  problem.team.split(blocks / kGroup, nanoseconds, [&](std::size_t begin, std::size_t end) {
    Draws theta(target.parameters(), kLanes);
    for (std::size_t block = begin * kGroup; block < end * kGroup; ++block) {
      const auto c = static_cast<std::size_t>(std::ranges::upper_bound(ends, block) - ends.begin());
      const std::size_t at = first + block;
      kernel.draw(components[c], derive(key, c), block - (c == 0 ? 0 : ends[c - 1]), batch.points.block(at));
      target.transform(batch.points.block(at), theta.block(0));
      const auto out = [&](int outcome) { return &batch.log_likelihood[outcome][at * kLanes]; };
      if (const std::optional<int> only = mixture.outcome) {
        target.log_likelihood(theta.block(0), target.all(), *only, out(*only));
        std::fill_n(out(1 - *only), kLanes, -HUGE_VAL);
      } else {
        target.log_likelihoods(theta.block(0), target.all(), out(1), out(0));
      }
      if (block % kGroup == kGroup - 1) {
        const std::size_t start = at + 1 - kGroup;
        kernel.log_prior_ratio(components, batch.points.block(start), &batch.log_ratio[start * kLanes]);
      }
    }
  });
  batch.evaluations += blocks * kLanes * problem.target.observations() * (mixture.outcome ? 1 : 2);
}

}  // namespace

void extend(Batch& batch, const Problem& problem, std::span<const Mixture> proposal, std::size_t count,
            std::uint64_t key) {
  std::vector<std::size_t> blocks;
  blocks.reserve(proposal.size());
  for (const Mixture& mixture : proposal) {
    const auto groups = std::lround(weight_of(mixture) * static_cast<double>(count) / (kGroup * kLanes));
    blocks.push_back(kGroup * static_cast<std::size_t>(std::max(groups, 1L)));
  }
  const std::size_t total = std::reduce(blocks.begin(), blocks.end());
  for (std::size_t i = 0; i < proposal.size(); ++i)
    append(batch, problem, proposal[i], blocks[i], total, derive(key, i));
}

Sample to_sample(const Batch& batch, std::size_t first) {
  Draws points(batch.points.rows(), batch.size() - first);
  std::copy_n(batch.points.block(first / kLanes), points.rows() * points.blocks(), points.block(0));
  Sample sample{WeightedDraws{points, {}}, WeightedDraws{std::move(points), {}}};
  for (const int y : {0, 1}) {
    const auto scale = static_cast<float>(1 / batch.weigh(y, 1, sample[y].weights, first).sum);
    for (float& weight : sample[y].weights) weight *= scale;
  }
  return sample;
}

}  // namespace pmbip::detail
