// method="vi": Algorithm 2, then the importance-sampling correction of Remark 5.1.
//
// The family is mean-field: a Dirichlet for omega where its prior is one, and a Gaussian for every other
// coordinate of the samplers' space.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "paper/inference/correction.hpp"
#include "paper/inference/dirichlet.hpp"
#include "paper/inference/modes.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;

/// The ELBO has local maxima, so ascents start from this many of the posterior's modes.
constexpr std::size_t kMostStarts = 2;
/// Steps between tests of convergence.
constexpr int kWindow = 10;
constexpr int kMostWindows = 40;
constexpr int kHalvings = 3;
/// In standard deviations of q for a mean, and in logarithms for the rest.
constexpr double kFirstRate = 0.15;
constexpr int kElboBlocks = 64;

/// Adam (Kingma and Ba 2015), with short memories to suit a short run.
class Adam {
 public:
  explicit Adam(Index size) : mean_(ArrayXd::Zero(size)), square_(ArrayXd::Zero(size)) {}

  ArrayXd step(const ArrayXd& gradient) {
    mean_ += (gradient - mean_) / std::min(++steps_, 3);
    square_ += (gradient.square() - square_) / std::min(steps_, 30);
    return mean_ / (square_.sqrt() + 1e-3);
  }

 private:
  ArrayXd mean_, square_;
  int steps_ = 0;
};

/// q(theta; phi) for one hypothesis. phi holds the Gaussians' means, their log standard deviations, then log alpha.
/// The Gaussians of a Dirichlet's sticks go unused.
class MeanField {
 public:
  MeanField(const Problem& problem, int hypothesis, const Mode& start, std::uint64_t key)
      : problem_(problem),
        hypothesis_(hypothesis),
        random_(key),
        size_(start.point.size()),
        prior_(problem.target.dirichlet_prior()),
        sticks_(std::max<Index>(std::ssize(prior_) - 1, 0)),
        steps_(problem.target.step_coordinates()),
        noise_(problem.target.dimension(), kLanes),
        point_(noise_),
        theta_(problem.target.parameters(), kLanes) {
    // For a Gaussian posterior, the best mean-field variances are the inverses of the precision's diagonal.
    phi_.resize(2 * size_ + std::ssize(prior_));
    phi_.head(2 * size_) << start.point.array(), -0.5 * start.precision.diagonal().array().log();
    if (prior_.empty()) return;
    for (Index row = 0; row < size_; ++row) point_.at(row, 0) = static_cast<float>(start.point[row]);
    problem.target.transform(point_.block(0), theta_.block(0));
    const double total =
        std::accumulate(prior_.begin(), prior_.end(), 0.0) * start.precision.diagonal().head(sticks_).minCoeff();
    for (std::size_t k = 0; k < prior_.size(); ++k)
      log_alpha()[k] = std::log(std::max(total * theta_.at(k, 0), prior_[k] / 2));
  }

  /// Lines 4 to 8. The rate halves whenever a window of steps gains nothing. Returns the last window's ELBO.
  double ascend() {
    Adam adam(phi_.size());
    ArrayXd gradient(phi_.size());
    double best = -HUGE_VAL;
    double level = best;
    for (int window = 0, halvings = 0; window < kMostWindows && halvings < kHalvings; ++window) {
      ArrayXd sum = ArrayXd::Zero(phi_.size());
      level = 0;
      for (int step = 0; step < kWindow; ++step) {
        level += estimate(&gradient) / kWindow;
        if (gradient.allFinite()) {
          ArrayXd change = std::ldexp(kFirstRate, -halvings) * adam.step(gradient);
          change.head(size_) *= phi_.segment(size_, size_).exp();
          phi_ += change;
        }
        sum += phi_;
      }
      if (!(level > best + 0.02)) {
        halvings += 1;
        phi_ = sum / kWindow;
      }
      best = std::max(best, level);
    }
    return level;
  }

  /// Equation (20), from fresh draws.
  double elbo() {
    double total = 0;
    for (int block = 0; block < kElboBlocks; ++block) total += estimate(nullptr);
    return total / kElboBlocks;
  }

  /// q's means and variances in the samplers' space.
  Cluster cluster() {
    constexpr std::size_t kDraws = 4 * kLanes;
    Mode mode{phi_.head(size_), (-2 * phi_.segment(size_, size_)).exp().matrix().asDiagonal()};
    Draws sticks(static_cast<std::size_t>(sticks_), kDraws);
    for (std::size_t block = 0; block < sticks.blocks(); ++block)
      DirichletBlock(log_alpha(), random_).to_points(prior_, sticks.block(block));
    for (Index row = 0; row < sticks_; ++row) {
      const ArrayXd z = ArrayXd::NullaryExpr(kDraws, [&](Index draw) -> double { return sticks.at(row, draw); });
      mode.point[row] = z.mean();
      mode.precision(row, row) = 1 / ((z - z.mean()).square().mean() + 1e-8);
    }
    return mode.cluster(1);
  }

  std::uint64_t evaluations = 0;

 private:
  std::span<double> log_alpha() { return {phi_.data() + 2 * size_, prior_.size()}; }

  void place(Index row, const Lanes& noise) {
    const double sd = std::exp(phi_[size_ + row]);
    for (std::size_t lane = 0; lane < kLanes; ++lane)
      point_.at(row, lane) = static_cast<float>(phi_[row] + sd * noise[lane]);
  }

  /// The log-likelihood at point_ and these shares, and its derivative if asked.
  LaneValues likelihood(const DirichletBlock& shares, Lanes* by_theta) {
    const Target& target = problem_.target;
    LaneValues values;
    target.transform(point_.block(0), theta_.block(0));
    shares.write(theta_.block(0));
    if (by_theta != nullptr) {
      target.gradient(theta_.block(0), target.all(), hypothesis_, values.data(), by_theta);
    } else {
      target.log_likelihood(theta_.block(0), target.all(), hypothesis_, values.data());
    }
    evaluations += kLanes * target.observations();
    problem_.team.check();
    return values;
  }

  /// Lines 5 and 6: the ELBO from one block of antithetic draws, and its gradient unless that is null. The
  /// gradient by a mean is per standard deviation. It follows the draws' paths through log(prior / q) as well,
  /// so its noise vanishes as q nears the posterior (Roeder, Wu and Duvenaud 2017).
  double estimate(ArrayXd* gradient) {
    sampler_kernels().normals(random_(), noise_.rows(), noise_.block(0));
    const DirichletBlock shares(log_alpha(), random_);
    double total = 0;
    for (Index row = sticks_; row < size_; ++row) {
      Lanes& noise = noise_.block(0)[row];
      std::transform(noise.begin(), noise.begin() + kLanes / 2, noise.begin() + kLanes / 2, std::negate{});
      place(row, noise);
      for (std::size_t lane = 0; lane < kLanes; ++lane)
        total += phi_[size_ + row] + 0.5 * (noise[lane] * noise[lane] - point_.at(row, lane) * point_.at(row, lane));
    }
    Draws by_theta(theta_.rows(), gradient != nullptr ? kLanes : 0);
    const LaneValues values = likelihood(shares, gradient != nullptr ? by_theta.block(0) : nullptr);
    if (gradient != nullptr) {
      gradient->setZero();
      shares.slopes(prior_, by_theta.block(0), {gradient->data() + 2 * size_, prior_.size()});
      add_path_slopes(by_theta, *gradient);
      for (const std::size_t row : steps_) add_score_slopes(static_cast<Index>(row), shares, values, *gradient);
    }
    return std::accumulate(values.begin(), values.end(), total) / kLanes + shares.log_ratio(prior_);
  }

  void add_path_slopes(const Draws& by_theta, ArrayXd& gradient) {
    Draws by_point(point_.rows(), kLanes);
    problem_.target.pull_back(point_.block(0), by_theta.block(0), by_point.block(0));
    for (const std::size_t row : steps_) by_point.block(0)[row] = {};
    for (Index row = sticks_; row < size_; ++row) {
      const double sd = std::exp(phi_[size_ + row]);
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const double noise = noise_.at(row, lane);
        const double slope = (sd * (by_point.at(row, lane) - point_.at(row, lane)) + noise) / kLanes;
        gradient[row] += slope;
        gradient[size_ + row] += slope * noise;
      }
    }
  }

  /// The likelihood has no gradient in a step coordinate, so this takes the score-function estimate. The baseline of
  /// each draw is its likelihood with that coordinate alone drawn afresh.
  void add_score_slopes(Index row, const DirichletBlock& shares, const LaneValues& values, ArrayXd& gradient) {
    const Lanes& noise = noise_.block(0)[row];
    Lanes fresh;
    sampler_kernels().normals(random_(), 1, &fresh);
    place(row, fresh);
    const LaneValues others = likelihood(shares, nullptr);
    place(row, noise);
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double slope = (values[lane] - others[lane]) * (noise[lane] - fresh[lane]) / (2 * kLanes);
      gradient[row] += slope;
      gradient[size_ + row] += slope * (noise[lane] + fresh[lane]);
    }
  }

  const Problem& problem_;
  int hypothesis_;
  Random random_;
  Index size_;
  std::span<const double> prior_;  ///< The Dirichlet's concentrations; empty unless q has one.
  Index sticks_;
  std::vector<std::size_t> steps_;
  ArrayXd phi_;
  Draws noise_, point_, theta_;
};

}  // namespace

Marginals variational(const Problem& problem, Sample* sample) {
  Random random(derive(problem.seed, 3));
  Clusters clusters;
  std::array<double, 2> elbo{};
  std::uint64_t evaluations = 0;
  for (const int y : {0, 1}) {
    const Modes modes = find_modes(problem, y, random_starts(problem, y));
    std::vector<MeanField> fits;
    std::vector<double> levels;
    for (const Mode& mode : std::span(modes.found).first(std::min(modes.found.size(), kMostStarts)))
      levels.push_back(fits.emplace_back(problem, y, mode, random()).ascend());
    const auto best = std::ranges::max_element(levels);
    elbo[y] = fits[best - levels.begin()].elbo();
    evaluations += modes.evaluations;
    for (std::size_t i = 0; i < fits.size(); ++i) {
      clusters[y].push_back(fits[i].cluster());
      clusters[y].back().weight = std::exp(levels[i] - *best);
      evaluations += fits[i].evaluations;
    }
    // q covers one mode and no correlation, so the modes' Gaussians join it in the correction's mixture.
    modes.append_clusters(clusters[y]);
  }
  Marginals result = correct(problem, std::move(clusters), sample);
  result.elbo = elbo;
  result.evaluations += evaluations;
  if (!(result.log_bf_se <= kTolerableError * problem.options.tol)) result.status |= Doubt::unreliable;
  return result;
}

}  // namespace pmbip::detail
