// The law of an event's quantity, between and beyond the strikes at which prices give it.
#pragma once

#include <vector>

#include "data/grid.hpp"
#include "events/strikes.hpp"
#include "pmbip/events.hpp"

namespace pmbip::detail {

/// Between strikes, the distribution function is the monotone cubic of Fritsch and Butland (1984). Beyond them it is
/// that of a normal law. On a grid, each value takes the probability between the edges on either side of it.
///
/// The law is held as a fine histogram, and every answer is exact for that histogram. An answer that the prices do not
/// determine is NaN, and adds its reason to `doubts`.
class Quantity {
 public:
  Quantity(Strikes strikes, const Grid& grid);

  /// Sets the row's moments and tails.
  void describe(EventSummary& row);
  /// Sets the row's scores. Expects its mean to be set.
  void score(const Realised& realised, EventSummary& row);
  double quantile(double level);
  double cdf(double value);
  [[nodiscard]] unsigned doubts() const { return doubts_; }

 private:
  void add_cells();
  void add_tail(std::size_t side);
  /// Whether the tail on this side holds at most this probability. If not, that becomes a doubt.
  bool is_light(std::size_t side, double most);
  bool are_light(double most);
  [[nodiscard]] double cdf_at_edge(double edge) const;

  Strikes strikes_;
  Grid grid_;
  std::vector<double> edges_, cdf_;  ///< Of the histogram.
  unsigned doubts_ = 0;
};

}  // namespace pmbip::detail
