// The constants of Assumption 4.6, and Theorem 4.4's bound from them.
#pragma once

#include <span>
#include <vector>

#include "diagnostics/enclosure.hpp"
#include "pmbip/stability.hpp"

namespace pmbip::detail {

class StabilityBound {
 public:
  /// Holds for the periods of the cell, and for any lower volume.
  StabilityBound(const Layout& model, const Box& support, Cell cell, std::optional<double> radius);

  [[nodiscard]] Lipschitz constants() const;
  /// Sets the distance, the bound and its terms, for equally many periods.
  void apply(std::span<const Period> first, std::span<const Period> second, const StabilityOptions& options,
             Comparison& comparison) const;

 private:
  struct Threshold {
    Interval range;
    double jump;
  };

  double radius_;
  double largest_volume_;
  Fields<double> slopes_{};
  std::vector<Threshold> thresholds_;
};

}  // namespace pmbip::detail
