// The prices that a market can print: whole ticks from its last price, strictly between 0 and 1.
#pragma once

#include <algorithm>
#include <cmath>

#include "support/normal.hpp"

namespace pmbip::detail {

/// Stands for the probit of 1.
inline constexpr double kFarthestProbit = 1e9;

inline double probit_of_price(double price) { return normal_quantile(std::clamp(price, 1e-6, 1 - 1e-6)); }

/// A cell is numbered by its ticks from the last price. The two outermost reach to 0 and to 1.
class PriceGrid {
 public:
  PriceGrid(double last_price, double tick)
      : last_price_(last_price),
        tick_(tick),
        lowest_(std::min(std::ceil(0.25 - last_price / tick), 0.0)),
        highest_(std::max(std::floor((1 - last_price) / tick - 0.25), 0.0)) {}

  [[nodiscard]] double nearest(double price) const {
    return std::clamp(std::floor((price - last_price_) / tick_ + 0.5), lowest_, highest_);
  }
  /// The highest cell whose price is at most this one. It may lie off the grid.
  [[nodiscard]] double at_most(double price) const { return std::floor((price - last_price_) / tick_ + 1e-4); }
  [[nodiscard]] double price(double cell) const { return last_price_ + cell * tick_; }
  /// The probit of the cell's upper edge.
  [[nodiscard]] double top(double cell) const {
    return cell < lowest_ ? -kFarthestProbit : cell >= highest_ ? kFarthestProbit : normal_quantile(price(cell + 0.5));
  }

 private:
  double last_price_, tick_, lowest_, highest_;
};

}  // namespace pmbip::detail
