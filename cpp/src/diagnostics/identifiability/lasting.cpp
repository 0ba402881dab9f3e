// The test is von Neumann's (1941): squared successive differences over squared deviations from the mean. That ratio is
// 2 (1 - r), with r the lag-one correlation, which is near 1 for a price that wanders.
#include "diagnostics/identifiability/lasting.hpp"

#include <cmath>
#include <numbers>

#include "fair/markets.hpp"

namespace pmbip::detail {
namespace {

constexpr double kLevel = 0.05;
/// Of the passing variance, in the filter's law. Pressure alone is correlated from one reading to the next.
constexpr double kPressureShare = 0.4;

double p_no_lasting_move(const Readings& readings, double persistence) {
  const auto count = static_cast<double>(readings.size() + 1);  // The first reading is at 0.
  double mean = 0;
  for (const Reading<float>& reading : readings.values) mean += reading.log_odds / count;
  double deviations = mean * mean;
  double differences = 0;
  for (std::size_t t = 0; t < readings.size(); ++t) {
    deviations += square(readings.values[t].log_odds - mean);
    differences += square(readings.move(t));
  }
  if (count < 3 || deviations == 0) return 1;
  const double excess = 1 - differences / (2 * deviations) - kPressureShare * persistence;
  return std::erfc(excess / std::sqrt((count - 2) / (count * count - 1)) / std::numbers::sqrt2) / 2;
}

}  // namespace

void require_lasting_moves(const FairPriceFilter& filter, const History& history, Separation& separation) {
  separation.p_no_lasting_move = p_no_lasting_move(Readings(filter, history), filter.persistence);
  separation.identifiable = separation.identifiable && separation.p_no_lasting_move < kLevel;
}

}  // namespace pmbip::detail
