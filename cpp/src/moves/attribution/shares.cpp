// A market's shares, from the unobserved-components model: level = random walk + AR(1) pressure + white noise.
// The posterior is summed over a lattice of shares and persistences, with a Kalman filter at each point. The scale is
// integrated out. A filter's gains do not depend on the data, so they are computed once.
#include <algorithm>
#include <array>
#include <cmath>

#include "data/trades.hpp"
#include "pmbip/attribution.hpp"
#include "support/team.hpp"

namespace pmbip {

using namespace detail;
using Eigen::ArrayXd;
using Eigen::ArrayXf;
using Eigen::Index;

namespace {

/// Shares are multiples of 1 / kSteps.
constexpr int kSteps = 12;
constexpr std::array kPersistences{0.4, 0.55, 0.7, 0.85};
constexpr double kPersistenceSpread = 0.3;  ///< Of its prior, around the venue's.
/// The prior probability that a market has no noise at all, and likewise no pressure. Without it, a random walk would
/// be given some of both.
constexpr double kAbsent = 0.4;
constexpr double kLeastLasting = 0.01;
/// After this many moves the gains are taken to have settled.
constexpr Index kSettled = 32;
constexpr double kTail = 0.05;
constexpr double kNanosecondsABar = 120;

enum Part : unsigned char { kLasting, kNoise, kPressure, kParts };

struct Point {
  std::array<int, kParts> steps;
  double persistence, prior;
};

std::vector<Point> make_points(double venue_persistence) {
  const auto weight = [&](double persistence) {
    return std::exp(-0.5 * std::pow((persistence - venue_persistence) / kPersistenceSpread, 2));
  };
  double total = 0;
  for (const double persistence : kPersistences) total += weight(persistence);
  constexpr double kInside = (1 - kAbsent) * (1 - kAbsent) / (kSteps * (kSteps - 1) * 0.5);
  constexpr double kOnEdge = kAbsent * (1 - kAbsent) / kSteps;
  std::vector<Point> points;
  for (int noise = 0; noise <= kSteps; ++noise) {
    points.push_back({{kSteps - noise, noise, 0}, 0, noise == 0 ? kAbsent * kAbsent : kOnEdge});
    for (int pressure = 1; noise + pressure <= kSteps; ++pressure) {
      for (const double persistence : kPersistences) {
        const double prior = (noise == 0 ? kOnEdge : kInside) * weight(persistence) / total;
        points.push_back({{kSteps - noise - pressure, noise, pressure}, persistence, prior});
      }
    }
  }
  return points;
}

/// The Kalman filters of all the points. Each table has a row for each point and a column for each early move.
class Lattice {
 public:
  explicit Lattice(double venue_persistence)
      : points_(make_points(venue_persistence)),
        size_(static_cast<Index>(points_.size())),
        persistence_(size_),
        log_prior_(size_),
        fair_gain_(size_, kSettled),
        pressure_gain_(size_, kSettled),
        precision_(size_, kSettled),
        log_determinant_(size_, kSettled) {
    for (Index i = 0; i < size_; ++i) tabulate(i, points_[static_cast<std::size_t>(i)]);
  }

  [[nodiscard]] const std::vector<Point>& points() const { return points_; }

  /// With the likelihood raised to `power`. Expects a move that is not 0.
  [[nodiscard]] ArrayXf posterior(const ArrayXf& moves, double power) const {
    const Index count = moves.size();
    ArrayXf ahead = ArrayXf::Zero(size_);  // The last level, less the estimate of the fair one.
    ArrayXf pressure = ArrayXf::Zero(size_);
    ArrayXd squares = ArrayXd::Zero(size_);
    ArrayXf recent(size_);
    const float per_scale = 1 / moves.abs().maxCoeff();
    for (Index first = 0; first < count; first += kSettled) {
      recent.setZero();
      for (Index t = first; t < std::min(first + kSettled, count); ++t) {
        // The dither keeps a long lull from decaying into subnormal numbers, which are slow.
        advance(moves[t] * per_scale + (t % 2 == 0 ? 1e-9F : -1e-9F), std::min(t, kSettled - 1), ahead.data(),
                pressure.data(), recent.data());
      }
      squares += recent.cast<double>();
    }
    ArrayXd log_likelihood =
        static_cast<double>(count) * squares.log() + log_determinant_.col(std::min(count, kSettled) - 1);
    if (count > kSettled) {
      log_likelihood += static_cast<double>(count - kSettled) *
                        (log_determinant_.col(kSettled - 1) - log_determinant_.col(kSettled - 2));
    }
    const ArrayXd log_weight = log_prior_ - 0.5 * power * log_likelihood;
    const ArrayXf weight = (log_weight - log_weight.maxCoeff()).max(-60.0).cast<float>().exp();
    return weight / weight.sum();
  }

 private:
  void advance(float move, Index column, float* __restrict ahead, float* __restrict pressure,
               float* __restrict squares) const {
    const float* const fair_gain = &fair_gain_(0, column);
    const float* const pressure_gain = &pressure_gain_(0, column);
    const float* const precision = &precision_(0, column);
    const float* const persistence = persistence_.data();
    for (Index i = 0; i < size_; ++i) {
      const float gap = ahead[i] + move;
      const float surprise = gap - pressure[i];
      ahead[i] = gap - fair_gain[i] * surprise;
      pressure[i] = persistence[i] * (pressure[i] + pressure_gain[i] * surprise);
      squares[i] += precision[i] * surprise * surprise;
    }
  }

  /// A move has variance 1, of which noise of variance r gives 2 r, and pressure of variance s gives 2 s (1 - phi).
  void tabulate(Index row, const Point& point) {
    const double phi = point.persistence;
    const double lasting = std::max(static_cast<double>(point.steps[kLasting]) / kSteps, kLeastLasting);
    const double noise = 0.5 * point.steps[kNoise] / kSteps;
    const double stationary = 0.5 * point.steps[kPressure] / kSteps / (1 - phi);
    persistence_[row] = static_cast<float>(phi);
    log_prior_[row] = std::log(point.prior);
    // The covariance of (fair, pressure) after the first print, of whose fair level nothing was known.
    double fair = stationary + noise;
    double both = -stationary;
    double pressure = stationary;
    double log_determinant = 0;
    for (Index t = 0; t < kSettled; ++t) {
      fair += lasting;
      both *= phi;
      pressure = phi * phi * pressure + (1 - phi * phi) * stationary;
      const double variance = fair + 2 * both + pressure + noise;
      const double fair_gain = (fair + both) / variance;
      const double pressure_gain = (pressure + both) / variance;
      fair_gain_(row, t) = static_cast<float>(fair_gain);
      pressure_gain_(row, t) = static_cast<float>(pressure_gain);
      precision_(row, t) = static_cast<float>(1 / variance);
      log_determinant_(row, t) = log_determinant += std::log(variance);
      fair -= fair_gain * fair_gain * variance;
      both -= fair_gain * pressure_gain * variance;
      pressure -= pressure_gain * pressure_gain * variance;
    }
  }

  std::vector<Point> points_;
  Index size_;
  ArrayXf persistence_;
  ArrayXd log_prior_;
  Eigen::ArrayXXf fair_gain_, pressure_gain_, precision_;
  Eigen::ArrayXXd log_determinant_;  ///< Summed over the moves so far.
};

/// The shares rest on the moves' autocorrelations. Where large moves cluster, those vary more than a Gaussian
/// likelihood allows for, by the ratio of Lo and MacKinlay (1988), so the likelihood counts that much less.
double likelihood_power(const ArrayXf& moves) {
  constexpr Index kFirstLag = 2;  // At lag 1, noise itself pairs large moves.
  constexpr Index kLags = 4;
  const Index count = moves.size();
  if (count <= 2 * (kFirstLag + kLags)) return 1;
  const ArrayXd squares = moves.cast<double>().square();
  double ratio = 0;
  for (Index lag = kFirstLag; lag < kFirstLag + kLags; ++lag) {
    ratio += (squares.head(count - lag) * squares.tail(count - lag)).mean() / kLags;
  }
  return 1 / std::max(ratio / std::pow(squares.mean(), 2), 1.0);
}

using Marginal = std::array<double, kSteps + 1>;

/// Each point of the lattice stands for the shares that are nearer to it than to the next.
double quantile(const Marginal& probability, double rest) {
  std::size_t step = 0;
  for (; step < kSteps && rest > probability[step]; ++step) rest -= probability[step];
  return std::clamp((static_cast<double>(step) - 0.5 + rest / probability[step]) / kSteps, 0.0, 1.0);
}

Attribution attribution_of(const Lattice& lattice, const History& history) {
  const ArrayXf moves = trades_of(history).moves();
  const auto count = static_cast<std::size_t>(moves.size());
  if ((moves == 0).all()) return {{}, {}, {}, count};
  const ArrayXf weights = lattice.posterior(moves, likelihood_power(moves));
  std::array<Marginal, kParts> marginals{};
  for (Index i = 0; const Point& point : lattice.points()) {
    for (std::size_t part = 0; part < kParts; ++part) {
      marginals[part][static_cast<std::size_t>(point.steps[part])] += weights[i];
    }
    ++i;
  }
  // A mean could never reach 0 or 1, so medians are taken, and scaled to sum to 1.
  double total = 0;
  for (const Marginal& marginal : marginals) total += quantile(marginal, 0.5);
  const auto share = [&](Part part) {
    const double estimate = quantile(marginals[part], 0.5) / total;
    return Share{estimate, std::min(quantile(marginals[part], kTail), estimate),
                 std::max(quantile(marginals[part], 1 - kTail), estimate)};
  };
  return {share(kLasting), share(kNoise), share(kPressure), count};
}

}  // namespace

std::vector<Attribution> attribute(const FairPriceFilter& venue, std::span<const History> histories,
                                   const Execution& execution) {
  validate(venue);
  validate(histories);
  const Lattice lattice(venue.persistence);
  std::vector<Attribution> results(histories.size());
  Team(execution).for_each(histories.size(), kNanosecondsABar * mean_bars(histories),
                           [&](std::size_t market) { results[market] = attribution_of(lattice, histories[market]); });
  return results;
}

}  // namespace pmbip
