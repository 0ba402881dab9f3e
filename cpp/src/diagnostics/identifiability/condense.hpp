// A few weighted periods that stand for many.
#pragma once

#include <span>
#include <vector>

#include "pmbip/model.hpp"

namespace pmbip::detail {

struct WeightedPeriods {
  std::vector<Period> periods;
  std::vector<double> weights;
};

/// At most about `count` periods that stand for all, each the mean of its group and weighted by its share. No group
/// has volumes on both sides of a cut. They come by rising volume.
WeightedPeriods condense(const Layout& model, std::span<const Period> periods, std::size_t count,
                         std::span<const double> cuts);

}  // namespace pmbip::detail
