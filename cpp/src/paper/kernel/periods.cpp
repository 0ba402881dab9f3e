#include "paper/kernel/periods.hpp"

#include <algorithm>

namespace pmbip::detail {

std::vector<FastPeriod> narrow(std::span<const Period> periods) {
  std::vector<FastPeriod> narrowed(periods.size());
  std::ranges::transform(periods, narrowed.begin(), convert_period<float, double>);
  return narrowed;
}

}  // namespace pmbip::detail
