#include "inference/importance.hpp"

#include <algorithm>
#include <cmath>

#include "inference/weights.hpp"

namespace pmbip::detail {

void Batch::resize(std::size_t count) {
  points.resize(count);
  for (std::vector<double>& values : log_likelihood) values.resize(count);
  log_ratio.resize(count);
}

WeightSums Batch::weigh(int outcome, double beta, std::vector<float>& weights, std::size_t first) const {
  weights.resize(size() - first);
  return kernels().weigh(&log_likelihood[outcome][first], &log_ratio[first], beta, weights.size(), weights.data());
}

void extend(Batch& batch, const Problem& problem, std::span<const Source> mixture, std::size_t count,
            std::uint64_t key) {
  const std::size_t blocks = in_whole_groups(count) / kLanes;
  std::vector<float> shares;
  for (const Source& source : mixture) shares.push_back(static_cast<float>(source.cluster.weight));
  const std::vector<std::size_t> dealt = systematic_picks(shares, blocks, 0.5);

  std::vector<Component> components;
  std::vector<std::size_t> ends;
  for (auto begin = dealt.begin(); begin != dealt.end();) {
    const auto end = std::upper_bound(begin, dealt.end(), *begin);
    Source source = mixture[*begin];
    source.cluster.weight = static_cast<double>(end - begin) / static_cast<double>(blocks);
    components.push_back(source.guarded ? make_guarded_component(source.cluster)
                                        : make_component(source.cluster, source.half_degrees, source.inflation));
    ends.push_back(static_cast<std::size_t>(end - dealt.begin()));
    begin = end;
  }

  const std::size_t first = batch.size() / kLanes;
  batch.resize((first + blocks) * kLanes);
  const Kernels& kernel = kernels();
  const double nanoseconds = kGroup * block_nanoseconds(problem.periods.size());
  problem.team.split(blocks / kGroup, nanoseconds, [&](std::size_t begin, std::size_t end) {
    Draws theta(problem.model.rows(), kLanes);
    for (std::size_t block = begin * kGroup; block < end * kGroup; ++block) {
      const auto c = static_cast<std::size_t>(std::ranges::upper_bound(ends, block) - ends.begin());
      const std::size_t at = first + block;
      kernel.draw(components[c], derive(key, c), block - (c == 0 ? 0 : ends[c - 1]), batch.points.block(at));
      kernel.transform(problem.model, batch.points.block(at), theta.block(0));
      kernel.log_likelihoods(problem.model, theta.block(0), problem.periods, &batch.log_likelihood[1][at * kLanes],
                             &batch.log_likelihood[0][at * kLanes]);
      if (block % kGroup == kGroup - 1) {
        const std::size_t start = at + 1 - kGroup;
        kernel.log_prior_ratio(components, batch.points.block(start), &batch.log_ratio[start * kLanes]);
      }
    }
  });
}

Marginals average(const Batch& batch, std::size_t first, std::array<std::vector<float>, 2>& weights) {
  const auto count = static_cast<double>(batch.size() - first);
  Marginals marginals;
  for (const int y : {0, 1}) {
    const WeightSums sums = batch.weigh(y, 1, weights[y], first);
    marginals.log_m[y] = sums.top + std::log(sums.sum / count);
    marginals.log_m_se[y] = std::sqrt(std::max(1 / sums.effective_size() - 1 / count, 0.0));
    const auto scale = static_cast<float>(1 / sums.sum);
    for (float& weight : weights[y]) weight *= scale;
  }
  // The two errors partly cancel, as they come from the same draws.
  std::array<double, kLanes> squares{};
  for (std::size_t start = 0; start < weights[0].size(); start += kLanes) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double difference = weights[1][start + lane] - weights[0][start + lane];
      squares[lane] += difference * difference;
    }
  }
  for (const double square : squares) marginals.log_bf_se += square;
  marginals.log_bf_se = std::sqrt(marginals.log_bf_se);
  return marginals;
}

Sample to_sample(const Batch& batch, std::size_t first, const std::array<std::vector<float>, 2>& weights) {
  Draws points(batch.points.rows(), batch.size() - first);
  std::copy_n(batch.points.block(first / kLanes), points.rows() * points.blocks(), points.block(0));
  return {WeightedDraws{points, weights[0]}, WeightedDraws{points, weights[1]}};
}

}  // namespace pmbip::detail
