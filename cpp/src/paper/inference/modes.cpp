// Modes are sought in the samplers' space. A parameter's bounds lie at infinity there and the prior is N(0, I),
// so no mode is on a boundary, even when the likelihood is greatest on one.
#include "paper/inference/modes.hpp"

#include <algorithm>
#include <cmath>

#include "paper/inference/optimise.hpp"
#include "paper/inference/steps.hpp"
#include "paper/inference/surrogate.hpp"
#include "support/newton.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

/// The prior alone gives 1. Much less holds only near the point, as the likelihood is bounded.
constexpr double kLeastCurvature = 0.5;
/// Modes this many nats below the best are dropped.
constexpr double kNegligible = 8;
/// Peaks this far apart, in prior standard deviations, are distinct.
constexpr double kDistinct = 0.5;

/// A surrogate is refined at the peaks within `depth` nats of the top, to an error of `tolerance` among them.
struct Refinement {
  double depth, tolerance;
};
constexpr std::array kRefinements{Refinement{HUGE_VAL, 5}, Refinement{20, 1}};

struct Peak {
  VectorXd point;
  double height;
};

/// The maxima reached from these points, highest first. A step coordinate's best value can be a
/// narrow one, which hides the peaks that the rest of its range has. So those before the search over steps are kept
/// too.
std::vector<Peak> find_peaks(LogPosterior& posterior, MatrixXd points) {
  std::vector<Peak> peaks;
  const auto keep = [&](const VectorXd& heights) {
    for (Index i = 0; i < points.cols(); ++i) peaks.push_back({points.col(i), heights[i]});
  };
  const VectorXd heights = maximise_smooth(posterior, points);
  keep(heights);
  if (!posterior.steps.empty()) keep(maximise_with_steps(posterior, points, heights));
  std::ranges::stable_sort(peaks, std::greater{}, &Peak::height);
  return peaks;
}

/// The points of the highest peaks within `depth` nats of the top, a block at most. Peaks that differ only in their
/// step coordinates count as one.
MatrixXd leading_points(std::span<const Peak> peaks, std::span<const std::size_t> steps, double depth) {
  MatrixXd points(peaks.front().point.size(), kBlockColumns);
  Index count = 0;
  for (const Peak& peak : peaks) {
    if (count == points.cols() || peak.height < peaks.front().height - depth) break;
    MatrixXd offsets = points.leftCols(count).colwise() - peak.point;
    for (const std::size_t row : steps) offsets.row(static_cast<Index>(row)).setZero();
    if ((offsets.colwise().norm().array() > kDistinct).all()) points.col(count++) = peak.point;
  }
  return points.leftCols(count);
}

/// Minus the Hessian, made positive definite. Step coordinates get the prior's curvature.
MatrixXd precision_at(LogPosterior& posterior, const VectorXd& point) {
  const Stencil stencil = Stencil::central(point.size());
  MatrixXd gradients;
  posterior(stencil.points(point), &gradients);
  MatrixXd curvature = stencil.fit(point, gradients).curvature;
  for (const std::size_t step : posterior.steps) {
    const auto row = static_cast<Index>(step);
    curvature.row(row).setZero();
    curvature.col(row).setZero();
    curvature(row, row) = 1;
  }
  return map_eigenvalues(curvature, [](double value) { return std::max(std::abs(value), kLeastCurvature); });
}

/// Laplace's formula over the smooth coordinates, times quadrature over each step coordinate.
Mode expand(LogPosterior& posterior, const Peak& peak) {
  Mode mode{peak.point, precision_at(posterior, peak.point)};
  mode.log_mass = peak.height - 0.5 * log_determinant(mode.precision);
  const MatrixXd covariance = invert_positive(mode.precision);
  for (const std::size_t coordinate : posterior.steps) {
    const auto row = static_cast<Index>(coordinate);
    // At each node of the quadrature, the smooth coordinates may take one Newton step from the peak.
    const StepPosterior step = integrate_step([&](const VectorXd& z) -> VectorXd {
      MatrixXd points = peak.point.replicate(1, z.size());
      points.row(row) = z;
      MatrixXd gradients;
      const VectorXd held = posterior(points, &gradients);
      return held.cwiseMax(posterior(points + product(covariance, gradients))) + 0.5 * z.cwiseAbs2();
    });
    mode.log_mass += step.log_mass - peak.height;
    mode.point[row] = step.mean;
    mode.precision(row, row) = 1 / step.variance;
  }
  return mode;
}

/// Over the smooth coordinates, in the mode's standard deviations.
double square_distance(const Mode& mode, VectorXd point, std::span<const std::size_t> steps) {
  point -= mode.point;
  for (const std::size_t row : steps) point[static_cast<Index>(row)] = 0;
  return point.dot(product(mode.precision, point).col(0));
}

}  // namespace

Cluster Mode::cluster(double weight) const {
  const MatrixXd covariance = invert_positive(precision);
  Cluster result{weight, {point.begin(), point.end()}, {}};
  for (Index row = 0; row < point.size(); ++row) {
    for (Index column = 0; column <= row; ++column) result.covariance.push_back(covariance(row, column));
  }
  return result;
}

void Modes::append_clusters(std::vector<Cluster>& clusters) const {
  for (const Mode& mode : found) {
    if (mode.log_mass < found.front().log_mass - kNegligible) break;
    clusters.push_back(mode.cluster(std::exp(mode.log_mass - log_m)));
  }
}

MatrixXd random_starts(const Problem& problem, int hypothesis, Index count) {
  Random random(derive(problem.seed, static_cast<std::uint64_t>(hypothesis)));
  return to_columns(prior_draws(problem.target.dimension(), static_cast<std::size_t>(count), random), count);
}

Modes find_modes(const Problem& problem, int hypothesis, const MatrixXd& starts, Surrogates* surrogates) {
  const auto current = [&]() -> const Target& {
    return surrogates != nullptr ? *surrogates->targets()[hypothesis] : problem.target;
  };
  LogPosterior posterior(current(), hypothesis, problem.team);
  std::vector<Peak> peaks = find_peaks(posterior, starts);
  for (const auto& [depth, tolerance] : kRefinements) {
    if (&current() == &problem.target) break;
    const MatrixXd points = leading_points(peaks, posterior.steps, depth);
    surrogates->refine(hypothesis, to_draws(points), tolerance);
    posterior.set_target(current());
    peaks = find_peaks(posterior, points);
  }

  Modes modes;
  std::vector<double> heights;
  for (const Peak& peak : peaks) {
    if (!heights.empty() && peak.height < heights[0] - kNegligible) break;
    const auto holds_peak = [&](const Mode& known) { return square_distance(known, peak.point, posterior.steps) < 1; };
    if (std::ranges::any_of(modes.found, holds_peak)) continue;
    modes.found.push_back(expand(posterior, peak));
    heights.push_back(peak.height);
  }

  // Where the Gaussians overlap, each keeps its share of their sum at its own peak, so no mass counts twice.
  double total = 0;
  const double top = std::ranges::max_element(modes.found, {}, &Mode::log_mass)->log_mass;
  for (std::size_t i = 0; i < heights.size(); ++i) {
    double overlap = 0;
    for (std::size_t j = 0; j < heights.size(); ++j)
      overlap += std::exp(heights[j] - heights[i] -
                          0.5 * square_distance(modes.found[j], modes.found[i].point, posterior.steps));
    modes.found[i].log_mass -= std::log(overlap);
    total += std::exp(modes.found[i].log_mass - top);
  }
  modes.log_m = top + std::log(total);
  std::ranges::stable_sort(modes.found, std::greater{}, &Mode::log_mass);
  modes.evaluations = posterior.evaluations;
  return modes;
}

}  // namespace pmbip::detail
