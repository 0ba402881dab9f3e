// The constants of Assumption 4.6, and Theorem 4.4's bound from them.
#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "diagnostics/ranges/enclosure.hpp"
#include "pmbip/stability.hpp"

namespace pmbip::detail {

/// For a model whose log BF is this tilt times the fair price's move.
inline Lipschitz constants_at_tilt(double tilt) { return {HUGE_VAL, HUGE_VAL, std::abs(tilt) / 2}; }

/// The bound between one history's periods and any number of others. It is linear in how far they lie apart, so their
/// mean bound needs only sums, and one set of constants that covers all.
class StabilityBound {
 public:
  /// Keeps references to its arguments. `tilt` is the model's common_tilt.
  StabilityBound(const Layout& model, const Box& support, std::optional<double> tilt, std::span<const Period> periods);

  void add(std::span<const Period> other);
  /// They hold for all the periods so far, and for any lower volume. `radius` is their largest move by default.
  [[nodiscard]] Lipschitz constants(std::optional<double> radius) const;
  /// Sets the mean distance, the bound and its terms, unless some other had a different number of periods.
  void apply(const Lipschitz& constants, const StabilityOptions& options, Comparison& comparison) const;

 private:
  [[nodiscard]] Cell widened(double radius) const;

  const Layout& model_;
  const Box& support_;
  std::optional<double> tilt_;
  std::span<const Period> periods_;
  Cell cell_;
  std::vector<std::size_t> thresholds_;
  double others_ = 0;
  bool paired_ = true;
  Fields<double> apart_{};
  std::vector<double> crossings_;  ///< How many changes of volume can cross each threshold.
};

}  // namespace pmbip::detail
