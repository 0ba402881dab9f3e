// The law of an event's quantity, between and beyond the strikes at which prices give it.
#pragma once

#include <array>
#include <span>
#include <utility>
#include <vector>

namespace pmbip::detail {

/// Between strikes, the distribution function is the monotone cubic of Fritsch and Butland (1984). Beyond them it
/// is that of the normal law which fits the two outermost strikes on that side.
class Quantity {
 public:
  /// At least two strikes, in rising order. The views must outlive it.
  Quantity(std::span<const double> strikes, std::span<const double> cdf);

  [[nodiscard]] double quantile(double level) const;
  [[nodiscard]] std::pair<double, double> mean_and_sd() const;

 private:
  /// The mass that lies in the first share t of the cell above this strike is t (c0 + t (c1 + t c2)).
  [[nodiscard]] std::array<double, 3> cubic(std::size_t strike) const;

  std::span<const double> strikes_, cdf_;
  std::vector<double> density_;
  std::array<double, 2> ends_{};         ///< The probits at the lowest and highest strike.
  std::array<double, 2> tail_slopes_{};  ///< Of the probit, below and above.
};

}  // namespace pmbip::detail
