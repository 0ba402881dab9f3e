// The constants of Assumption 4.6, and Theorem 4.4's bound from them.
#pragma once

#include <span>
#include <vector>

#include "diagnostics/ranges/enclosure.hpp"
#include "pmbip/stability.hpp"

namespace pmbip::detail {

/// The bound between one history's periods and any number of others. It is linear in how far they lie apart, so their
/// mean bound needs only sums, and one set of constants that covers all.
class StabilityBound {
 public:
  /// Keeps references to its arguments.
  StabilityBound(const Layout& model, const Box& support, std::span<const Period> periods);

  void add(std::span<const Period> other);
  /// They hold for all the periods so far, and for any lower volume. `radius` is their largest move by default.
  [[nodiscard]] Lipschitz constants(std::optional<double> radius) const;
  /// Sets the mean distance, the bound and its terms, unless some other had a different number of periods.
  void apply(const Lipschitz& constants, const StabilityOptions& options, Comparison& comparison) const;

 private:
  [[nodiscard]] Cell widened(double radius) const;

  const Layout& model_;
  const Box& support_;
  std::span<const Period> periods_;
  Cell cell_;
  std::vector<std::size_t> thresholds_;
  double others_ = 0;
  bool paired_ = true;
  Fields<double> apart_{};
  std::vector<double> crossings_;  ///< How many changes of volume can cross each threshold.
};

}  // namespace pmbip::detail
