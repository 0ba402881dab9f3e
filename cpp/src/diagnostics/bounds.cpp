// With r_k the responsibilities and rho_k the gate, both of which sum to 1,
//   d log f = sum_k r_k d log f_k + sum_k (r_k - rho_k) d logit_k,
// so |d log f| is at most the largest |d log f_k| plus the range of the d logit_k. That holds for jumps as well.
#include "diagnostics/bounds.hpp"

#include <algorithm>
#include <cmath>

#include "support/check.hpp"

namespace pmbip {
namespace detail {
namespace {

constexpr int kHalvings = 48;

class Mixture {
 public:
  Mixture(const Layout& model, const Box& support, const Cell& cell)
      : model_(model), types_(weighted_types(model, support)), cell_(cell) {}

  [[nodiscard]] double slope(std::size_t field) const {
    std::vector<Interval> logits;
    for (const std::size_t k : types_) logits.push_back(enclose(model_, k, cell_, 1, field).logit_slope);
    double range = 0;
    for (const Interval& one : logits) {
      for (const Interval& other : logits) range = std::max(range, &one == &other ? 0 : one.upper - other.lower);
    }
    return range + refine(model_, types_, cell_, kHalvings, [&](std::size_t k, const Cell& part) {
             return enclose(model_, k, part, 1, field).log_density_slope.size();
           });
  }

  /// The most that log f changes as this threshold alone goes from off to on.
  [[nodiscard]] double jump(std::size_t row) const {
    const auto switched = [&](std::size_t k, Cell part, Interval Enclosure::* quantity) {
      part.parameter(row) = -1.0;
      const Interval on = enclose(model_, k, part).*quantity;
      part.parameter(row) = HUGE_VAL;
      return (on - enclose(model_, k, part).*quantity).size();
    };
    std::vector<std::size_t> drifting;
    double gate = 0;
    for (const std::size_t k : types_) {
      const TypeLayout& type = model_.types[k];
      const auto reads = [&](const PartLayout& part) { return std::ranges::count(part.rows, row) > 0; };
      if (reads(type.drift) || reads(type.scale) || reads(type.noise)) drifting.push_back(k);
      if (reads(type.gate) || type.activation == row) gate += switched(k, cell_, &Enclosure::logit);
    }
    // Whatever the gate does, f stays between the least and the largest f_k.
    if (gate > 0) gate = std::min(gate, extreme(1) + extreme(-1));
    if (drifting.empty()) return gate;
    return gate + refine(model_, drifting, cell_, kHalvings,
                         [&](std::size_t k, const Cell& part) { return switched(k, part, &Enclosure::log_density); });
  }

 private:
  /// The largest sign * log f_k.
  [[nodiscard]] double extreme(double sign) const {
    return refine(model_, types_, cell_, kHalvings,
                  [&](std::size_t k, const Cell& part) { return (enclose(model_, k, part).log_density * sign).upper; });
  }

  const Layout& model_;
  std::vector<std::size_t> types_;
  const Cell& cell_;
};

/// Whether `volume > threshold` can differ between two volumes.
bool can_cross(const Interval& threshold, const Interval& volumes) {
  return volumes.lower < volumes.upper && volumes.lower <= threshold.upper && volumes.upper > threshold.lower;
}

}  // namespace

StabilityBound::StabilityBound(const Layout& model, const Box& support, Cell cell, std::optional<double> radius)
    : radius_(radius.value_or(cell.field(kMoveField).upper)), largest_volume_(cell.field(kVolumeField).upper) {
  cell.field(kMoveField) = {-radius_, radius_};
  cell.field(kVolumeField).lower = 0;
  const Mixture mixture(model, support, cell);
  for (std::size_t field = 0; field < kFields; ++field) {
    if (is_read(model, field)) slopes_[field] = mixture.slope(field);
  }
  for (const std::size_t row : threshold_rows(model)) {
    if (can_cross(support[row], cell.field(kVolumeField))) thresholds_.push_back({support[row], mixture.jump(row)});
  }
}

Lipschitz StabilityBound::constants() const {
  Lipschitz found{radius_, largest_volume_, slopes_[kMoveField], slopes_[kVolumeField], 0};
  for (const Threshold& threshold : thresholds_) found.jump += threshold.jump;
  return found;
}

void StabilityBound::apply(std::span<const Period> first, std::span<const Period> second,
                           const StabilityOptions& options, Comparison& comparison) const {
  Fields<double> apart{};
  double largest_move = 0;
  comparison.threshold_term = comparison.covariate_term = comparison.bound = 0;
  for (std::size_t t = 0; t < first.size(); ++t) {
    const Fields<double> one = to_fields(first[t]);
    const Fields<double> other = to_fields(second[t]);
    for (std::size_t field = 0; field < kFields; ++field) apart[field] += std::abs(one[field] - other[field]);
    largest_move = std::max({largest_move, std::abs(first[t].move), std::abs(second[t].move)});
    for (const Threshold& threshold : thresholds_) {
      if (can_cross(threshold.range, hull(first[t].volume, second[t].volume))) {
        comparison.threshold_term += 2 * threshold.jump;
      }
    }
  }
  for (std::size_t field = 0; field < kFields; ++field) {
    const bool printed = field == kMoveField || field == kVolumeField;
    if (apart[field] > 0) (printed ? comparison.bound : comparison.covariate_term) += 2 * slopes_[field] * apart[field];
  }
  comparison.distance = options.move_weight * apart[kMoveField] + options.volume_weight * apart[kVolumeField];
  comparison.bound += comparison.threshold_term + comparison.covariate_term;
  if (largest_move > radius_) comparison.bound = comparison.threshold_term = comparison.covariate_term = NAN;
}

}  // namespace detail

Lipschitz lipschitz(const Model& model, double radius, double largest_volume) {
  using namespace detail;
  require(radius > 0 && radius <= kMaxLogOdds, "radius must lie in (0, ", kMaxLogOdds, "], not ", radius);
  require(largest_volume >= 0 && largest_volume <= kMaxVolume, "the largest volume must lie in [0, ", kMaxVolume,
          "], not ", largest_volume);
  const Box box = support(model);
  const Period period = quiet_period(largest_volume);
  return StabilityBound(model.layout(), box, Cell(box, {&period, 1}), radius).constants();
}

}  // namespace pmbip
