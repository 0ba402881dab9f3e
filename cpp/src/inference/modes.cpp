// Modes are sought in the samplers' space. A parameter's bounds lie at infinity there and the prior is N(0, I),
// so no mode is on a boundary, even when the likelihood is greatest on one.
#include "inference/modes.hpp"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <cmath>
#include <unsupported/Eigen/SpecialFunctions>

#include "inference/optimise.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// Of the Hessian's central differences, in prior standard deviations.
constexpr double kDifferenceStep = 0.01;
/// The prior alone gives 1. Much less holds only near the point, as the likelihood is bounded.
constexpr double kLeastCurvature = 0.5;
/// Modes this many nats below the best are dropped.
constexpr double kNegligible = 8;
constexpr int kMostRefinements = 6;

/// The log posterior, up to N(0, I)'s constant, at the columns of a matrix.
class LogPosterior {
 public:
  LogPosterior(const Problem& problem, int outcome)
      : objective{problem.target, outcome}, thresholds(problem.target.step_coordinates()), team_(problem.team) {}

  /// Thresholds get a gradient of 0.
  VectorXd operator()(const MatrixXd& points, MatrixXd* gradients = nullptr) {
    Draws block(static_cast<std::size_t>(points.rows()), static_cast<std::size_t>(points.cols()));
    for (Index i = 0; i < points.size(); ++i)
      block.at(i % points.rows(), i / points.rows()) = static_cast<float>(points(i));
    Draws slopes = block;
    VectorXd values(block.size());
    for (std::size_t b = 0; b < block.blocks(); ++b)
      objective.evaluate(block.block(b), values.data() + b * kLanes, gradients != nullptr ? slopes.block(b) : nullptr,
                         team_);
    if (gradients != nullptr) {
      *gradients = columns(slopes).leftCols(points.cols());
      for (const std::size_t row : thresholds) gradients->row(static_cast<Index>(row)).setZero();
    }
    return values.head(points.cols());
  }

  static MatrixXd columns(const Draws& draws) {
    return MatrixXd::NullaryExpr(static_cast<Index>(draws.rows()), static_cast<Index>(draws.size()),
                                 [&](Index row, Index draw) -> double { return draws.at(row, draw); });
  }

  Objective objective;
  std::vector<std::size_t> thresholds;

 private:
  Team& team_;
};

struct Peak {
  VectorXd point;
  double height;
};

/// Climbs from kLanes prior draws, highest first. A threshold's best value can be a narrow one, which hides the
/// peaks that the rest of its range has. So the peaks before the search over thresholds are kept too.
std::vector<Peak> climb(const LogPosterior& posterior, std::uint64_t key, Team& team) {
  Draws points(posterior.objective.target.dimension(), kLanes);
  sampler_kernels().normals(key, points.rows(), points.block(0));
  std::vector<Peak> peaks;
  const auto reach = [&](int threshold_grid) {
    const std::vector<double> heights =
        maximise(posterior.objective, points, {.tolerance = 3e-3, .threshold_grid = threshold_grid}, team);
    const MatrixXd tops = LogPosterior::columns(points);
    for (Index lane = 0; lane < tops.cols(); ++lane)
      peaks.push_back({tops.col(lane), std::isnan(heights[lane]) ? -HUGE_VAL : heights[lane]});
  };
  reach(0);
  if (!posterior.thresholds.empty()) reach(Search{}.threshold_grid);
  std::ranges::stable_sort(peaks, std::greater{}, &Peak::height);
  return peaks;
}

/// Central differences of the exact gradient. Thresholds get the prior's curvature.
MatrixXd curvature(LogPosterior& posterior, const VectorXd& point) {
  const Index size = point.size();
  MatrixXd points = point.replicate(1, 2 * size);
  points.leftCols(size).diagonal().array() -= kDifferenceStep;
  points.rightCols(size).diagonal().array() += kDifferenceStep;
  MatrixXd gradients;
  posterior(points, &gradients);
  MatrixXd change = (gradients.leftCols(size) - gradients.rightCols(size)) / (2 * kDifferenceStep);
  for (const std::size_t row : posterior.thresholds)
    change.col(static_cast<Index>(row)) = VectorXd::Unit(size, static_cast<Index>(row));
  return (change + change.transpose()) / 2;
}

/// An interval of a threshold's prior quantiles, with the log posterior at its middle.
struct Cell {
  double middle, width, log_height = 0;

  [[nodiscard]] double z() const { return Eigen::numext::ndtri(middle); }
  [[nodiscard]] double log_mass() const { return log_height + std::log(width); }
};

/// Sets the heights of the cells. At each, the smooth coordinates may take one Newton step from the mode.
void measure(LogPosterior& posterior, const VectorXd& mode, const MatrixXd& covariance, Index row,
             std::span<Cell> cells) {
  MatrixXd points = mode.replicate(1, std::ssize(cells));
  for (Index i = 0; i < points.cols(); ++i) points(row, i) = cells[i].z();
  MatrixXd gradients;
  const VectorXd held = posterior(points, &gradients);
  const VectorXd stepped = posterior(points + covariance.lazyProduct(gradients));
  // The cells' widths carry this coordinate's prior.
  for (Index i = 0; i < points.cols(); ++i)
    cells[i].log_height = std::max(held[i], stepped[i]) + 0.5 * points(row, i) * points(row, i);
}

struct Integral {
  double log_value, mean, variance;
};

/// The likelihood is a step function of a threshold, so that coordinate is integrated by the midpoint rule.
/// The heaviest cells are cut in three until none holds much of the mass.
Integral integrate_threshold(LogPosterior& posterior, const VectorXd& mode, const MatrixXd& covariance, Index row) {
  constexpr std::size_t kCells = 2 * kLanes;
  std::vector<Cell> cells;
  for (std::size_t i = 0; i < kCells; ++i) cells.push_back({(static_cast<double>(i) + 0.5) / kCells, 1.0 / kCells});
  for (std::size_t round = 0, measured = 0;; ++round) {
    measure(posterior, mode, covariance, row, std::span(cells).subspan(measured));
    measured = cells.size();
    std::ranges::stable_sort(cells, std::greater{}, &Cell::log_mass);
    double mass = 0;
    double first = 0;
    double second = 0;
    for (const Cell& cell : cells) {
      const double weight = std::exp(cell.log_mass() - cells[0].log_mass());
      const double z = cell.z();
      const double span = cell.width * 2.5 * std::exp(z * z / 2);  // the cell's width in z
      mass += weight;
      first += weight * z;
      second += weight * (z * z + span * span / 12);
    }
    if (mass > 8 || round == kMostRefinements)
      return {cells[0].log_mass() + std::log(mass), first / mass,
              std::max(second / mass - first * first / (mass * mass), 1e-8)};
    for (std::size_t i = 0; i < kLanes / 2; ++i) {
      const double width = cells[i].width /= 3;
      for (const double side : {-width, width}) cells.push_back({cells[i].middle + side, width});
    }
  }
}

/// Laplace's formula over the smooth coordinates, times quadrature over each threshold.
Mode expand(LogPosterior& posterior, const VectorXd& point, double value) {
  const Eigen::SelfAdjointEigenSolver<MatrixXd> eigen(curvature(posterior, point));
  const VectorXd curvatures = eigen.eigenvalues().cwiseAbs().cwiseMax(kLeastCurvature);
  const auto along_axes = [&](const VectorXd& scales) -> MatrixXd {
    return MatrixXd(eigen.eigenvectors() * scales.asDiagonal()).lazyProduct(eigen.eigenvectors().transpose());
  };
  Mode mode{point, along_axes(curvatures), value - 0.5 * curvatures.array().log().sum()};
  for (const std::size_t coordinate : posterior.thresholds) {
    const auto row = static_cast<Index>(coordinate);
    const Integral integral = integrate_threshold(posterior, point, along_axes(curvatures.cwiseInverse()), row);
    mode.log_mass += integral.log_value - value;
    mode.point[row] = integral.mean;
    mode.precision(row, row) = 1 / integral.variance;
  }
  return mode;
}

/// Over the smooth coordinates, in the mode's standard deviations.
double square_distance(const Mode& mode, VectorXd point, std::span<const std::size_t> thresholds) {
  point -= mode.point;
  for (const std::size_t row : thresholds) point[static_cast<Index>(row)] = 0;
  return point.dot(mode.precision.lazyProduct(point));
}

}  // namespace

Cluster Mode::cluster(double weight) const {
  const MatrixXd covariance = precision.llt().solve(MatrixXd::Identity(point.size(), point.size()));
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

Modes find_modes(const Problem& problem, int outcome) {
  LogPosterior posterior(problem, outcome);
  Modes modes;
  std::vector<double> heights;
  for (const Peak& peak : climb(posterior, derive(problem.seed, static_cast<std::uint64_t>(outcome)), problem.team)) {
    if (!heights.empty() && peak.height < heights[0] - kNegligible) break;
    const auto holds_peak = [&](const Mode& known) {
      return square_distance(known, peak.point, posterior.thresholds) < 1;
    };
    if (std::ranges::any_of(modes.found, holds_peak)) continue;
    modes.found.push_back(expand(posterior, peak.point, peak.height));
    heights.push_back(peak.height);
  }

  // Where the Gaussians overlap, each keeps its share of their sum at its own peak, so no mass counts twice.
  double total = 0;
  const double top = std::ranges::max_element(modes.found, {}, &Mode::log_mass)->log_mass;
  for (std::size_t i = 0; i < heights.size(); ++i) {
    double overlap = 0;
    for (std::size_t j = 0; j < heights.size(); ++j)
      overlap += std::exp(heights[j] - heights[i] -
                          0.5 * square_distance(modes.found[j], modes.found[i].point, posterior.thresholds));
    modes.found[i].log_mass -= std::log(overlap);
    total += std::exp(modes.found[i].log_mass - top);
  }
  modes.log_m = top + std::log(total);
  std::ranges::stable_sort(modes.found, std::greater{}, &Mode::log_mass);
  modes.evaluations = posterior.objective.evaluations;
  return modes;
}

}  // namespace pmbip::detail
