#include "paper/inference/importance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "paper/inference/weights.hpp"

namespace pmbip::detail {

void Batch::resize(std::size_t count) {
  points.resize(count);
  for (std::vector<double>& values : log_likelihood) values.resize(count);
  log_ratio.resize(count);
  std::erase_if(part_ends, [count](std::size_t end) { return end > count; });
}

WeightSums Batch::weigh(int hypothesis, double beta, std::vector<float>& weights, std::size_t first) const {
  weights.resize(size() - first);
  return sampler_kernels().weigh(&log_likelihood[hypothesis][first], &log_ratio[first], beta, weights.size(),
                                 weights.data());
}

namespace {

double weight_of(const Mixture& mixture) {
  double total = 0;
  for (const MixturePart& part : mixture.parts) total += part.cluster.weight;
  return total;
}

void evaluate(const Targets& targets, const Mixture& mixture, const Lanes* theta, const std::array<double*, 2>& out) {
  if (!mixture.hypothesis && targets[0] == targets[1]) {
    targets[0]->log_likelihoods(theta, targets[0]->all(), out[1], out[0]);
    return;
  }
  for (const int y : {0, 1}) {
    if (mixture.serves(y)) {
      targets[y]->log_likelihood(theta, targets[y]->all(), y, out[y]);
    } else {
      std::fill_n(out[y], kLanes, -HUGE_VAL);
    }
  }
}

/// Appends `blocks` of a round's `round_blocks`.
void append(Batch& batch, const Targets& targets, const Mixture& mixture, std::size_t blocks, std::size_t round_blocks,
            std::uint64_t key, Team& team, std::size_t taken) {
  std::vector<float> shares;
  for (const MixturePart& part : mixture.parts) shares.push_back(static_cast<float>(part.cluster.weight));
  const std::vector<std::size_t> dealt = systematic_picks(shares, blocks, 0.5);

  std::vector<Component> components;
  std::vector<std::size_t> ends;
  for (auto begin = dealt.begin(); begin != dealt.end();) {
    const auto end = std::upper_bound(begin, dealt.end(), *begin);
    MixturePart part = mixture.parts[*begin];
    part.cluster.weight = static_cast<double>(end - begin) / static_cast<double>(round_blocks);
    components.push_back(part.is_defensive ? make_student_component(part.cluster)
                                           : make_component(part.cluster, part.narrow));
    ends.push_back(static_cast<std::size_t>(end - dealt.begin()));
    begin = end;
  }

  const std::size_t first = batch.size() / kLanes;
  batch.resize((first + blocks) * kLanes);
  for (const std::size_t end : ends) batch.part_ends.push_back((first + end) * kLanes);
  const Target& target = *targets[mixture.hypothesis.value_or(0)];
  const SamplerKernels& kernel = sampler_kernels();
  const double nanoseconds = kGroup * block_nanoseconds(target.observations());
  team.split(blocks / kGroup, nanoseconds, [&](std::size_t begin, std::size_t end) {
    Draws theta(target.parameters(), kLanes);
    for (std::size_t block = begin * kGroup; block < end * kGroup; ++block) {
      const auto c = static_cast<std::size_t>(std::ranges::upper_bound(ends, block) - ends.begin());
      const std::size_t at = first + block;
      kernel.draw(components[c], derive(key, c), taken / kLanes + block - (c == 0 ? 0 : ends[c - 1]),
                  batch.points.block(at));
      target.transform(batch.points.block(at), theta.block(0));
      evaluate(targets, mixture, theta.block(0),
               {block_of(batch.log_likelihood[0], at), block_of(batch.log_likelihood[1], at)});
      if (block % kGroup == kGroup - 1) {
        const std::size_t start = at + 1 - kGroup;
        kernel.log_prior_ratio(components, batch.points.block(start), &batch.log_ratio[start * kLanes]);
      }
    }
  });
  for (const int y : {0, 1}) batch.evaluations += mixture.serves(y) ? blocks * kLanes * targets[y]->observations() : 0;
}

}  // namespace

void extend(Batch& batch, const Targets& targets, std::span<const Mixture> proposal, std::size_t count,
            std::uint64_t key, Team& team, std::size_t taken) {
  std::vector<std::size_t> blocks;
  blocks.reserve(proposal.size());
  for (const Mixture& mixture : proposal) {
    const auto groups = std::lround(weight_of(mixture) * static_cast<double>(count) / (kGroup * kLanes));
    blocks.push_back(kGroup * static_cast<std::size_t>(std::max(groups, 1L)));
  }
  const std::size_t total = std::reduce(blocks.begin(), blocks.end());
  for (std::size_t i = 0; i < proposal.size(); ++i)
    append(batch, targets, proposal[i], blocks[i], total, derive(key, i), team, taken);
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
