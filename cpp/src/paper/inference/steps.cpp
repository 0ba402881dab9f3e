#include "paper/inference/steps.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <unsupported/Eigen/SpecialFunctions>
#include <vector>

namespace pmbip::detail {
namespace {

constexpr Index kFirstCells = 2 * kBlockColumns;
/// Refinement ends once no cell holds more than this share of the mass.
constexpr double kLargestShare = 0.125;

/// An interval of the prior's quantiles, with the log-likelihood at its middle.
struct Cell {
  double middle, width;
  double z = Eigen::numext::ndtri(middle);
  double log_likelihood = 0;

  [[nodiscard]] double log_mass() const { return log_likelihood + std::log(width); }
  [[nodiscard]] double log_height() const { return log_likelihood - z * z / 2; }
};

/// Expects the heaviest cell first.
StepPosterior summarise(const std::vector<Cell>& cells) {
  double mass = 0;
  double sum = 0;
  double square_sum = 0;
  for (const Cell& cell : cells) {
    const double weight = std::exp(cell.log_mass() - cells[0].log_mass());
    const double width_in_z = cell.width * std::sqrt(2 * std::numbers::pi) * std::exp(cell.z * cell.z / 2);
    mass += weight;
    sum += weight * cell.z;
    square_sum += weight * (cell.z * cell.z + width_in_z * width_in_z / 12);
  }
  const double mean = sum / mass;
  const Cell& highest = *std::ranges::max_element(cells, {}, &Cell::log_height);
  return {cells[0].log_mass() + std::log(mass), mean, std::max(square_sum / mass - mean * mean, 1e-8), highest.z,
          highest.log_height()};
}

}  // namespace

StepPosterior integrate_step(const std::function<VectorXd(const VectorXd&)>& log_likelihood, int refinements) {
  std::vector<Cell> cells;
  for (Index i = 0; i < kFirstCells; ++i)
    cells.push_back({(static_cast<double>(i) + 0.5) / kFirstCells, 1.0 / kFirstCells});
  for (Index measured = 0;; --refinements) {
    VectorXd z(std::ssize(cells) - measured);
    for (Index i = 0; i < z.size(); ++i) z[i] = cells[measured + i].z;
    for (const double value : log_likelihood(z))
      cells[measured++].log_likelihood = std::isnan(value) ? -HUGE_VAL : value;
    std::ranges::stable_sort(cells, std::greater{}, &Cell::log_mass);
    const StepPosterior posterior = summarise(cells);
    if (refinements == 0 || cells[0].log_mass() - posterior.log_mass < std::log(kLargestShare)) return posterior;
    for (Index i = 0; i < kBlockColumns / 2; ++i) {
      cells[i].width /= 3;
      const Cell parent = cells[i];
      for (const double side : {-parent.width, parent.width}) cells.push_back({parent.middle + side, parent.width});
    }
  }
}

}  // namespace pmbip::detail
