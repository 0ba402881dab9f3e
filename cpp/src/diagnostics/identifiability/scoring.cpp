#include "diagnostics/identifiability/scoring.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "paper/kernel/kernels.hpp"
#include "paper/kernel/sampler_kernels.hpp"
#include "paper/model/layout.hpp"
#include "support/linear_algebra.hpp"

namespace pmbip::detail {
namespace {

using Trials = Eigen::Array<float, kLanes, 1>;
using ByLane = Eigen::Map<const Eigen::Matrix<float, kLanes, Eigen::Dynamic>>;

constexpr double kDifference = 2e-3;
/// Each step tries every pairing of these.
constexpr std::array kDampings{0.03, 0.3, 3.0, 100.0};
constexpr std::array kLengths{0.4, 1.0, 2.0, 4.0};
static_assert(kDampings.size() * kLengths.size() == kLanes);

/// Solves curvature * step = gradient. A coordinate that would leave the cube stops at its face, and the rest adjust.
VectorXd bounded_step(MatrixXd curvature, VectorXd gradient, const VectorXd& from) {
  const auto hold = [&](Index i, double step) {
    gradient -= curvature.col(i) * step;
    curvature.row(i).setZero();
    curvature.col(i).setZero();
    curvature(i, i) = 1;
    gradient[i] = step;
  };
  const VectorXd pull = gradient;
  for (Index i = 0; i < from.size(); ++i) {
    if (from[i] == (pull[i] > 0 ? 1 : 0)) hold(i, 0);
  }
  VectorXd step = solve_positive(curvature, gradient);
  for (int round = 0; round < 2; ++round) {
    const VectorXd allowed = step.cwiseMax(-from).cwiseMin((1 - from.array()).matrix());
    if (allowed == step) break;
    for (Index i = 0; i < from.size(); ++i) {
      if (allowed[i] != step[i]) hold(i, allowed[i]);
    }
    step = solve_positive(curvature, gradient);
  }
  return step.allFinite() ? step : VectorXd::Zero(from.size());
}

}  // namespace

Scoring::Scoring(const Truth& truth, const Chart& chart, const Nodes& nodes, bool exact)
    : model_(truth.model.layout()),
      chart_(chart),
      outcome_(1 - truth.outcome),
      exact_(exact),
      nodes_(narrow(nodes.periods)),
      weights_(nodes.weights.begin(), nodes.weights.end()),
      theta_(model_.rows(), kLanes),
      log_densities_(nodes_.size()),
      masses_(nodes_.size()) {
  log_widths_.reserve(nodes_.size() * kLanes);
  for (const double log_width : nodes.log_widths) log_widths_.insert(log_widths_.end(), kLanes, log_width);
}

void Scoring::improve(Candidate& candidate, int steps, double tolerance, bool free_thresholds) {
  double damping = exact_ ? 1e-4 : free_thresholds ? 0.01 : 0.1;
  for (int idle = 0; steps > 0 && idle < 2; --steps) {
    const double former = damping;
    double gain = step(candidate, damping);
    if (free_thresholds && (steps % 4 == 1 || gain < tolerance)) gain += place_thresholds(candidate);
    if (candidate.at_vertex) return;
    idle = gain >= tolerance || damping < former / 10 ? 0 : idle + 1;
  }
}

std::vector<double> Scoring::set_lane(std::size_t lane, std::span<const double> point) {
  std::vector<double> theta = chart_.parameters(point);
  for (std::size_t row = 0; row < theta.size(); ++row) theta_.at(row, lane) = static_cast<float>(theta[row]);
  return theta;
}

std::vector<double> Scoring::set_lanes(std::span<const double> point) {
  std::vector<double> theta = chart_.parameters(point);
  for (std::size_t row = 0; row < theta.size(); ++row) theta_.block(0)[row].fill(static_cast<float>(theta[row]));
  return theta;
}

struct Scoring::Local {
  VectorXd gradient;
  MatrixXd information;
  Eigen::ArrayXf log_density;  ///< At each node.
};

Scoring::Local Scoring::measure(const Candidate& candidate) {
  const auto dimension = static_cast<Index>(chart_.dimension());
  const auto count = static_cast<Index>(nodes_.size());
  const ByLane by_lane(log_densities_[0].data(), kLanes, count);
  const std::vector<double> theta = set_lanes(candidate.point);
  std::vector<Lanes> by_theta(theta.size(), Lanes{});
  std::array<double, kLanes> unused{};
  if (exact_)
    kernels().gradient(model_, theta_.block(0), nodes_, weights_.data(), outcome_, unused.data(), by_theta.data());

  // Lane 0 stays at the candidate, and each other one moves one coordinate.
  Local local{VectorXd::Zero(dimension), MatrixXd(dimension, dimension), {}};
  Eigen::MatrixXf scores(count, dimension);
  VectorXd differences(dimension);
  for (Index first = 0; first < dimension; first += kLanes - 1) {
    const Index last = std::min<Index>(first + kLanes - 1, dimension);
    for (Index j = first; j < last; ++j) {
      std::vector<double> moved = candidate.point;
      differences[j] = moved[j] < 0.5 ? kDifference : -kDifference;
      if (chart_.threshold_row(j) == kNoRow) moved[j] += differences[j];
      const std::vector<double> changed = set_lane(j - first + 1, moved);
      for (std::size_t row = 0; row < theta.size(); ++row) {
        local.gradient[j] += by_theta[row][0] * (changed[row] - theta[row]) / differences[j];
      }
    }
    kernels().log_densities(model_, theta_.block(0), nodes_, outcome_, log_densities_.data());
    for (Index j = first; j < last; ++j) {
      scores.col(j) = (by_lane.row(j - first + 1) - by_lane.row(0)).transpose() / static_cast<float>(differences[j]);
    }
  }
  local.log_density = by_lane.row(0).transpose();
  const Eigen::MatrixXf weighted = Eigen::VectorXf::Map(weights_.data(), count).asDiagonal() * scores;
  for (Index i = 0; i < dimension; ++i) {
    for (Index j = 0; j <= i; ++j)
      local.information(i, j) = local.information(j, i) = weighted.col(i).dot(scores.col(j));
    // A one-sided difference, less what the curvature adds to it.
    if (!exact_) local.gradient[i] = weighted.col(i).sum() + local.information(i, i) * differences[i] / 2;
  }
  return local;
}

float Scoring::weigh_nodes() {
  const WeightSums sums =
      sampler_kernels().weigh(log_widths_.data(), log_densities_[0].data(), 1, log_widths_.size(), masses_[0].data());
  return static_cast<float>(std::exp(sums.top));
}

double Scoring::step(Candidate& candidate, double& damping) {
  const VectorXd from = VectorXd::Map(candidate.point.data(), static_cast<Index>(chart_.dimension()));
  const auto [gradient, information, before] = measure(candidate);
  const Index count = before.size();
  const ByLane by_lane(log_densities_[0].data(), kLanes, count);
  const ByLane masses(masses_[0].data(), kLanes, count);
  const auto weights = Eigen::ArrayXf::Map(weights_.data(), count);
  const float former_unit = weigh_nodes();
  const Eigen::ArrayXf former_masses = former_unit * masses.row(0).transpose();
  // A narrow type that sits on a node seems to have more mass than it has, and so to fit better. It pays for the
  // excess.
  const double excess = former_masses.cast<double>().sum() - 1;
  const double value = (weights.cast<double>() * before.cast<double>()).sum() - std::max(excess, 0.0);
  candidate.value = std::isfinite(value) ? value : -HUGE_VAL;
  candidate.at_vertex = !chart_.has_threshold() && (from.array() == (gradient.array() > 0).cast<double>()).all();
  if (candidate.at_vertex) return 0;

  std::array<VectorXd, kLanes> trials;
  for (std::size_t d = 0; d < kDampings.size(); ++d) {
    MatrixXd curvature = information;
    curvature.diagonal().array() += damping * kDampings[d] + 1e-6 * information.diagonal().array();
    const VectorXd direction = bounded_step(curvature, gradient, from);
    for (std::size_t l = 0; l < kLengths.size(); ++l) {
      const std::size_t lane = d * kLengths.size() + l;
      trials[lane] = (from + kLengths[l] * direction).cwiseMax(0.0).cwiseMin(1.0);
      set_lane(lane, {trials[lane].data(), candidate.point.size()});
    }
  }
  kernels().log_densities(model_, theta_.block(0), nodes_, outcome_, log_densities_.data());
  const float unit = weigh_nodes();
  // Differences are summed node by node, which keeps the digits of small gains.
  Trials gains = Trials::Zero();
  Trials more_mass = Trials::Zero();
  for (Index i = 0; i < count; ++i) {
    gains += weights[i] * (by_lane.col(i).array() - before[i]);
    more_mass += unit * masses.col(i).array() - former_masses[i];
  }
  gains -= ((more_mass.cast<double>() + excess).max(0.0) - std::max(excess, 0.0)).cast<float>();

  std::size_t best = 0;
  double gain = 0;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    if (gains[static_cast<Index>(lane)] > gain) gain = gains[static_cast<Index>(best = lane)];
  }
  candidate.value += gain;
  damping = std::clamp(damping * (gain > 0 ? kDampings[best / kLengths.size()] : 300), 1e-7, 1e6);
  if (gain > 0) std::ranges::copy(trials[best], candidate.point.begin());
  return gain;
}

// A node's density has one value with a threshold on and one with it off, so one sweep finds the best place.
double Scoring::place_thresholds(Candidate& candidate) {
  double gain = 0;
  for (std::size_t j = 0; j < chart_.dimension(); ++j) {
    const std::size_t row = chart_.threshold_row(j);
    if (row == kNoRow) continue;
    std::vector<double> theta = set_lanes(candidate.point);
    const auto on = static_cast<float>(chart_.box()[row].lower);
    const auto off = static_cast<float>(chart_.box()[row].upper);
    const auto former = static_cast<float>(theta[row]);
    theta_.at(row, 0) = on;
    theta_.at(row, 1) = off;
    const auto first = std::ranges::upper_bound(nodes_, on, {}, &FastPeriod::volume);
    const Periods affected(first, std::ranges::upper_bound(nodes_, off, {}, &FastPeriod::volume));
    kernels().log_densities(model_, theta_.block(0), affected, outcome_, log_densities_.data());

    theta[row] = chart_.box()[row].lower;
    double value = 0;
    double former_value = 0;
    double best = 0;
    for (std::size_t i = 0; i < affected.size(); ++i) {
      value += weights_[first - nodes_.begin() + i] * (log_densities_[i][1] - log_densities_[i][0]);
      if (affected[i].volume <= former) former_value = value;
      const bool last = i + 1 == affected.size();
      if (value <= best || (!last && affected[i + 1].volume == affected[i].volume)) continue;
      best = value;
      theta[row] = last ? chart_.box()[row].upper : (affected[i].volume + affected[i + 1].volume) / 2;
    }
    candidate.point[j] = chart_.point(theta)[j];
    gain += best - former_value;
  }
  candidate.value += gain;
  return gain;
}

}  // namespace pmbip::detail
