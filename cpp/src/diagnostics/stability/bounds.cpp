// With r_k the responsibilities and rho_k the gate, both of which sum to 1,
//   d log f = sum_k r_k d log f_k + sum_k (r_k - rho_k) d logit_k,
// so |d log f| is at most the largest |d log f_k| plus the range of the d logit_k. That holds for jumps as well.
#include "diagnostics/stability/bounds.hpp"

#include <algorithm>
#include <cmath>

namespace pmbip::detail {
namespace {

constexpr std::size_t kHalvings = 48;

class Mixture {
 public:
  Mixture(const Layout& model, const Box& support, Cell cell)
      : model_(model), types_(weighted_types(model, support)), cell_(std::move(cell)) {}

  [[nodiscard]] double slope(std::size_t field) const {
    std::vector<Interval> logits;
    for (const std::size_t k : types_) logits.push_back(enclose_logit(model_, k, cell_, field).slope);
    double range = 0;
    for (const Interval& one : logits) {
      for (const Interval& other : logits) range = std::max(range, &one == &other ? 0 : one.upper - other.lower);
    }
    return range + largest(types_, [&](std::size_t k, const Cell& part, int y) {
             return enclose(model_, k, part, y, field).log_density_slope.size();
           });
  }

  /// The most that log f changes as this threshold alone goes from off to on.
  [[nodiscard]] double jump(std::size_t row) const {
    const auto switched = [&](std::size_t k, Cell part, const auto& quantity) {
      part.parameter(row) = -1.0;
      const Interval on = quantity(k, part);
      part.parameter(row) = HUGE_VAL;
      return (on - quantity(k, part)).size();
    };
    const auto logit = [&](std::size_t k, const Cell& part) { return enclose_logit(model_, k, part).value; };
    std::vector<std::size_t> drifting;
    double gate = 0;
    for (const std::size_t k : types_) {
      const TypeLayout& type = model_.types[k];
      const auto reads = [&](const PartLayout* part) { return std::ranges::count(part->rows, row) > 0; };
      if (std::ranges::any_of(type.law_parts(), reads)) drifting.push_back(k);
      if (reads(&type.gate) || type.activation == row) gate += switched(k, cell_, logit);
    }
    // Whatever the gate does, f stays between the least and the largest f_k.
    if (gate > 0) gate = std::min(gate, extreme(1) + extreme(-1));
    if (drifting.empty()) return gate;
    return gate + largest(drifting, [&](std::size_t k, const Cell& part, int y) {
             return switched(
                 k, part, [&](std::size_t type, const Cell& at) { return enclose(model_, type, at, y).log_density; });
           });
  }

 private:
  /// An upper bound on bound(type, part of the cell, outcome) over the cell and both outcomes.
  template <class ByOutcome>
  [[nodiscard]] double largest(std::span<const std::size_t> types, const ByOutcome& bound) const {
    const auto under = [&](int y) {
      return refine(model_, types, cell_, kHalvings,
                    [&](std::size_t k, const Cell& part) { return bound(k, part, y); });
    };
    return model_.has_common_drift ? std::max(under(0), under(1)) : under(1);
  }

  /// The largest sign * log f_k.
  [[nodiscard]] double extreme(double sign) const {
    return largest(types_, [&](std::size_t k, const Cell& part, int y) {
      return (enclose(model_, k, part, y).log_density * sign).upper;
    });
  }

  const Layout& model_;
  std::vector<std::size_t> types_;
  Cell cell_;
};

/// Whether `volume > threshold` can differ between two volumes.
bool can_cross(const Interval& threshold, const Interval& volumes) {
  return volumes.lower < volumes.upper && volumes.lower <= threshold.upper && volumes.upper > threshold.lower;
}

}  // namespace

StabilityBound::StabilityBound(const Layout& model, const Box& support, std::optional<double> tilt,
                               std::span<const Period> periods)
    : model_(model),
      support_(support),
      tilt_(tilt),
      periods_(periods),
      cell_(support, periods),
      thresholds_(threshold_rows(model)),
      crossings_(thresholds_.size()) {}

void StabilityBound::add(std::span<const Period> other) {
  cell_.include(other);
  others_ += 1;
  paired_ = paired_ && other.size() == periods_.size();
  for (std::size_t t = 0; paired_ && t < other.size(); ++t) {
    const Fields<double> first = to_fields(periods_[t]);
    const Fields<double> second = to_fields(other[t]);
    for (std::size_t field = 0; field < kFields; ++field) apart_[field] += std::abs(first[field] - second[field]);
    for (std::size_t i = 0; i < thresholds_.size(); ++i) {
      if (can_cross(support_[thresholds_[i]], hull(periods_[t].volume, other[t].volume))) crossings_[i] += 1;
    }
  }
}

Cell StabilityBound::widened(double radius) const {
  Cell cell = cell_;
  cell.field(kMoveField) = {-radius, radius};
  cell.field(kVolumeField).lower = 0;
  return cell;
}

Lipschitz StabilityBound::constants(std::optional<double> radius) const {
  if (tilt_) return constants_at_tilt(*tilt_);
  Lipschitz found{radius.value_or(cell_.ranges[kMoveField].upper), cell_.ranges[kVolumeField].upper};
  const Mixture mixture(model_, support_, widened(found.radius));
  found.lipschitz_move = mixture.slope(kMoveField);
  found.lipschitz_volume = mixture.slope(kVolumeField);
  for (const std::size_t row : thresholds_) {
    if (can_cross(support_[row], {0, found.largest_volume})) found.threshold_jump += mixture.jump(row);
  }
  return found;
}

void StabilityBound::apply(const Lipschitz& constants, const StabilityOptions& options, Comparison& comparison) const {
  comparison.distance = comparison.bound = comparison.threshold_term = comparison.covariate_term = NAN;
  if (!paired_ || !options.with_bound) return;
  comparison.distance =
      (options.move_weight * apart_[kMoveField] + options.volume_weight * apart_[kVolumeField]) / others_;
  if (cell_.ranges[kMoveField].upper > constants.radius) return;
  comparison.threshold_term = comparison.covariate_term = 0;
  if (tilt_) {
    comparison.bound = 2 * constants.lipschitz_move * apart_[kMoveField] / others_;
    return;
  }

  const Mixture mixture(model_, support_, widened(constants.radius));
  // A constant is worked out only if something multiplies it.
  const auto term = [&](double total, const auto& constant) {
    return total > 0 ? 2 * constant() * total / others_ : 0;
  };
  for (std::size_t i = 0; i < thresholds_.size(); ++i) {
    comparison.threshold_term += term(crossings_[i], [&] { return mixture.jump(thresholds_[i]); });
  }
  for (std::size_t field = 0; field < kFields; ++field) {
    if (is_carried(model_, field))
      comparison.covariate_term += term(apart_[field], [&] { return mixture.slope(field); });
  }
  comparison.bound = term(apart_[kMoveField], [&] { return constants.lipschitz_move; }) +
                     term(apart_[kVolumeField], [&] { return constants.lipschitz_volume; }) +
                     comparison.threshold_term + comparison.covariate_term;
}

}  // namespace pmbip::detail
