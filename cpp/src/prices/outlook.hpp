// From what is known of a market after a bar to the distribution of its later price.
#pragma once

#include <array>
#include <string_view>

#include "data/clock.hpp"
#include "fair/belief.hpp"
#include "pmbip/price_forecast.hpp"
#include "prices/activity.hpp"
#include "prices/kernels.hpp"

namespace pmbip::detail {

/// The defaults, if nothing was learnt. Otherwise a term that the fit did not have counts for nothing.
Coefficients coefficients_of(const PriceTerms& learnt);
PriceTerms terms_of(const Coefficients& coefficients);

/// Beside its terms, a fit on timed bars notes under this name the logarithms of their least and greatest usual gap.
inline constexpr const char* kFittedGaps = "log_gaps";

/// What a fit has learnt holds for bars like those that it saw. The defaults serve much finer or coarser ones.
class Regressions {
 public:
  explicit Regressions(const PriceTerms& learnt);
  [[nodiscard]] const Coefficients& suited_to(const Activity& activity) const;

 private:
  Coefficients learnt_, defaults_;
  std::array<double, kPredictors> log_gaps_{kUnknown, kUnknown};
};

struct Outlook {
  const Activity& activity;
  const Belief& belief;
  double fair_price;  ///< With its siblings' correction.
  Schedule schedule;

  /// Where moves lead at first: the market's own fair price, or nearer its last price if its siblings confirm that.
  [[nodiscard]] double target() const;
  /// The usual time between bars. With a single bar it is a guess.
  [[nodiscard]] double gap() const;
  /// The longest horizon that the regressions are fitted to, in usual gaps.
  [[nodiscard]] double most_steps() const;
  /// The regressions' terms for a price this long after the last bar. Without times, a bar lasts one unit.
  [[nodiscard]] std::array<float, kTerms> terms(double horizon) const;
  /// Given that the market has not been settled by then.
  [[nodiscard]] PriceDistribution while_open(const Coefficients& coefficients, double horizon) const;
  /// The probability that it has been.
  [[nodiscard]] double settled(double horizon) const;
};

/// The last bar of those that end within the horizon after this one, give or take a tenth of the usual gap; or the
/// count of bars, if the history ends sooner.
std::size_t later_bar(std::span<const double> times, std::size_t bar, double horizon, double gap);

}  // namespace pmbip::detail
