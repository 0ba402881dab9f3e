#include "diagnostics/identifiability/chart.hpp"

#include <algorithm>
#include <cmath>

#include "paper/model/layout.hpp"

namespace pmbip::detail {
namespace {

/// The gradient by a share of omega vanishes at exactly 0.
constexpr double kLeastStick = 1e-8;

}  // namespace

Chart::Chart(const Layout& model, Box box) : model_(model), box_(std::move(box)) {
  if (box_[0].lower < box_[0].upper) sticks_ = model.types.size() - 1;
  for (std::size_t row = model.types.size(); row < model.rows(); ++row) {
    if (box_[row].lower == box_[row].upper) continue;
    rows_.push_back(row);
    log_ratios_.push_back(is_logarithmic(row) ? std::log(box_[row].upper / box_[row].lower) : 0);
  }
}

std::size_t Chart::threshold_row(std::size_t coordinate) const {
  if (coordinate < sticks_) return kNoRow;
  const std::size_t row = rows_[coordinate - sticks_];
  return model_.domains[row].role == Role::threshold ? row : kNoRow;
}

bool Chart::has_threshold() const {
  return std::ranges::any_of(rows_, [&](std::size_t row) { return model_.domains[row].role == Role::threshold; });
}

bool Chart::is_logarithmic(std::size_t row) const { return model_.priors[row].kind == Prior::Kind::log_uniform; }

std::vector<double> Chart::parameters(std::span<const double> point) const {
  std::vector<double> theta(box_.size());
  std::ranges::transform(box_, theta.begin(), &Interval::lower);
  double rest = 1;
  for (std::size_t k = 0; k < sticks_; ++k) {
    theta[k] = rest * std::lerp(kLeastStick, 1 - kLeastStick, point[k]);
    theta[k + 1] = rest -= theta[k];
  }
  for (std::size_t j = 0; j < rows_.size(); ++j) {
    const auto [lower, upper] = box_[rows_[j]];
    const double at = point[sticks_ + j];
    const double value = is_logarithmic(rows_[j]) ? lower * std::exp(log_ratios_[j] * at) : std::lerp(lower, upper, at);
    theta[rows_[j]] = at == 1 ? upper : std::min(value, upper);
  }
  return theta;
}

std::vector<double> Chart::point(std::span<const double> theta) const {
  std::vector<double> point;
  double rest = 1;
  for (std::size_t k = 0; k < sticks_; rest -= theta[k++]) point.push_back(rest > 0 ? theta[k] / rest : 0);
  for (const std::size_t row : rows_) {
    const auto [lower, upper] = box_[row];
    const double value = std::max(theta[row], lower);
    point.push_back(is_logarithmic(row) ? std::log(value / lower) / std::log(upper / lower)
                                        : (value - lower) / (upper - lower));
  }
  for (double& value : point) value = std::clamp(value, 0.0, 1.0);
  return point;
}

}  // namespace pmbip::detail
