// method="auto": importance sampling from a mixture that is fitted along a tempering path.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>

#include "inference/importance.hpp"
#include "inference/weights.hpp"

namespace pmbip::detail {
namespace {

double knob(const char* name, double fallback) {
  const char* text = std::getenv(name);
  return text ? std::atof(text) : fallback;
}
const double kStageDraws = knob("K_N", 80);
const double kTargetShare = knob("K_ESS", 0.15);
const double kFitPoints = knob("K_FIT", 1);
const double kMemory = knob("K_MEM", 2);
const int kMostClusters = knob("K_J", 8);
const double kPointsPerCluster = knob("K_PPC", 3);
const int kHalfDegrees = knob("K_NU", 5);
const double kInflation = knob("K_INF", 1.0);
const double kDefence = knob("K_DEF", 0.1);
const double kDefenceInflation = knob("K_DINF", 1.3);
const int kSteps = knob("K_EM", 2);
const double kGrowth = knob("K_GROW", 1.4);
const double kFlatten = knob("K_FLAT", 0.7);
const double kWindow = knob("K_WIN", 3);
const double kLeastSize = knob("K_MIN", 300);
const double kWantSize = knob("K_WANT", 0.15);
const bool kTrace = knob("K_TRACE", 0);

class AdaptiveSampler {
 public:
  explicit AdaptiveSampler(const Problem& problem)
      : problem_(problem),
        dimension_(problem.model.dimension),
        random_(problem.seed),
        batch_(dimension_),
        clusters_{Cluster::standard(dimension_)} {}

  Marginals run(Sample* sample) {
    const std::size_t stage =
        std::max<std::size_t>(256, static_cast<std::size_t>(kStageDraws * dimension_) / 64 * 64);
    const Options& options = problem_.options;
    const Source prior{Cluster::standard(dimension_)};
    add_round(std::span(&prior, 1), stage);
    double beta = 0;
    std::size_t first = 0;  // of the draws that count
    std::size_t count = stage;
    Marginals result;
    for (;;) {
      const bool spent = drawn_ >= options.max_draws;
      if (beta == 1 || rounds_.size() == 1 || spent) {
        first = rounds_[best_suffix()];
        result = average(batch_, first, weights_);
        const double worst = std::max(result.log_m_se[0], result.log_m_se[1]);
        const double size = 1 / (worst * worst + 1.0 / (batch_.size() - first));
        double need =
            std::max({std::pow(result.log_bf_se / options.tol, 2), std::pow(worst / (1.5 * options.tol), 2),
                      std::min(kLeastSize, 25.0 * dimension_) / size});
        if (kTrace)
          std::printf("drawn %zu used %zu J %zu se %.3f size %.0f bf %.3f m1 %.3f\n", drawn_,
                      batch_.size() - first, clusters_.size(), result.log_bf_se, size,
                      result.log_m[1] - result.log_m[0], result.log_m[1]);
        if (need <= 1 || spent) {
          result.pareto_k = std::max(pareto_k(weights_[0]), pareto_k(weights_[1]));
          if (need > 1) result.status |= Doubt::budget;
          break;
        }
        if (beta == 1)
          count = std::clamp<double>((need - 1) * 1.2 * (batch_.size() - first), stage,
                                     std::max<double>(stage, count * kGrowth));
      }
      beta = adapt(beta, stage, count);
      add_round(mixture(), std::min(count, options.max_draws - drawn_));
      if (beta < 1) settled_ = rounds_.size();
    }
    result.evaluations = drawn_ * problem_.periods.size();
    if (sample != nullptr) *sample = to_sample(batch_, first, weights_);
    return result;
  }

 private:
  void add_round(std::span<const Source> sources, std::size_t count) {
    const std::size_t before = batch_.size();
    rounds_.push_back(before);
    extend(batch_, problem_, sources, count, random_());
    drawn_ += batch_.size() - before;
  }

  std::size_t best_suffix() const {
    const std::size_t last = rounds_.size() - 1;
    return std::min(last, settled_ + (rounds_.size() - std::min(settled_, rounds_.size())) * knob_drop / 100);
  }
  static inline const std::size_t knob_drop = knob("K_DROP", 40);

  std::vector<Source> mixture() const {
    std::vector<Source> sources;
    double total = 0;
    for (const Cluster& cluster : clusters_) {
      sources.push_back({cluster, kHalfDegrees, kInflation});
      total += sources.back().cluster.weight = std::pow(cluster.weight, kFlatten);
    }
    sources.push_back({merged(clusters_), 2, kDefenceInflation});
    sources.back().cluster.weight = total * kDefence;
    return sources;
  }

  /// Pools the recent rounds at this temperature, each in proportion to its effective size.
  double pool(int y, double beta, std::size_t from) {
    std::vector<float>& weights = weights_[y];
    const std::size_t first = rounds_[from];
    weights.resize(batch_.size() - first);
    double total = 0;
    for (std::size_t round = from; round < rounds_.size(); ++round) {
      const std::size_t begin = rounds_[round];
      const std::size_t count = (round + 1 < rounds_.size() ? rounds_[round + 1] : batch_.size()) - begin;
      float* const out = &weights[begin - first];
      const WeightSums sums =
          kernels().weigh(&batch_.log_likelihood[y][begin], &batch_.log_ratio[begin], beta, count, out);
      const auto scale = static_cast<float>(sums.effective_size() / sums.sum);
      for (std::size_t i = 0; i < count; ++i) out[i] *= scale;
      total += sums.effective_size();
    }
    return total;
  }

  double adapt(double beta, std::size_t stage, std::size_t count) {
    const std::size_t from = rounds_.size() - std::min<std::size_t>(rounds_.size(), kWindow);
    std::array<double, 2> size{};
    const auto size_at = [&](double power) {
      for (const int y : {0, 1}) size[y] = pool(y, power, from);
      return 2 / (1 / size[0] + 1 / size[1]);
    };
    const double target = kTargetShare * stage;
    if (size_at(1) >= target || beta == 1) {
      beta = 1;
    } else {
      double low = std::log(beta > 0 ? beta * 1.1 : 1e-4 / problem_.periods.size());
      double high = beta > 0 ? std::min(0.0, low + 3) : 0;
      for (int i = 0; i < (beta > 0 ? 4 : 7) && low < 0; ++i) {
        const double middle = (low + high) / 2;
        (size_at(std::exp(middle)) >= target ? low : high) = middle;
      }
      beta = std::min(1.0, std::exp(low));
      size_at(beta);
    }
    if (kTrace) std::printf("  beta %.4f size %.0f %.0f\n", beta, size[0], size[1]);
    std::vector<float>& both = weights_[0];
    const auto scale0 = static_cast<float>(0.5 / size[0]), scale1 = static_cast<float>(0.5 / size[1]);
    double square = 0;
    for (std::size_t i = 0; i < both.size(); ++i) both[i] = both[i] * scale0 + weights_[1][i] * scale1;
    const std::size_t picks_wanted = kFitPoints * std::max(stage, count / 2);
    const std::vector<std::size_t> picks = systematic_picks(both, picks_wanted, random_.uniform());
    Draws points(dimension_, picks.size() + 64);
    std::vector<float> weights;
    for (std::size_t i = 0; i < picks.size(); ++i) {
      if (i > 0 && picks[i] == picks[i - 1]) {
        weights.back() += 1;
      } else {
        points.copy_draw(weights.size(), batch_.points, rounds_[from] + picks[i]);
        weights.push_back(1);
      }
    }
    const float cap = knob_cap * picks.size() / std::sqrt(both.size());
    double sum = 0;
    for (float& weight : weights) {
      weight = std::min(weight, std::max(cap, 1.0F));
      sum += weight;
      square += weight * weight;
    }
    weights.resize((weights.size() + 63) / 64 * 64, 0);
    points.resize(weights.size());
    const double effective = sum * sum / square;
    const std::size_t wanted =
        std::clamp<double>(effective / (kPointsPerCluster * dimension_), 1, kMostClusters);
    if (rounds_.size() == 1) refit(clusters_, points, weights, kMemory * dimension_);
    for (std::size_t n = clusters_.size(); clusters_.size() < std::min(wanted, 2 * n);)
      split_heaviest(clusters_, random_);
    for (int step = 0; step < kSteps; ++step) refit(clusters_, points, weights, kMemory * dimension_);
    return beta;
  }
  static inline const double knob_cap = knob("K_CAP", 1);

  const Problem& problem_;
  std::size_t dimension_;
  Random random_;
  Batch batch_;
  std::vector<std::size_t> rounds_;
  std::size_t settled_ = 1;
  std::vector<Cluster> clusters_;
  std::array<std::vector<float>, 2> weights_;
  std::size_t drawn_ = 0;
};

}  // namespace

Marginals adaptive_importance(const Problem& problem, Sample* sample) {
  return AdaptiveSampler(problem).run(sample);
}

}  // namespace pmbip::detail
