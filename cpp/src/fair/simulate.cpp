#include "fair/simulate.hpp"

#include <algorithm>
#include <cmath>

namespace pmbip::detail {

PriceSimulator::PriceSimulator(const FairPriceFilter& filter, double first_log_odds)
    : settings_(settings_of(filter)), state_(convert_record<double>(first_state(filter, first_log_odds, {}))) {
  state_.origin = first_log_odds;
}

double PriceSimulator::next(double volume, const std::function<double(double)>& log_likelihood_ratio, Random& random) {
  Reading<double> bar{.odds = 1, .volume = volume, .elapsed = 1, .fresh = 1};
  const Prediction<double> law = predict(settings_, state_, bar);
  std::size_t kind = 0;
  for (double left = random.uniform() * law.total_odds(); kind + 1 < kKinds && left >= law.odds[kind]; ++kind) {
    left -= law.odds[kind];
  }
  const double unit = random.student_t(degrees_of_freedom(kind));
  const double size = std::abs(unit) * std::sqrt(law.variance(kind));

  const double expected = law.mean();
  const auto log_ratio_at = [&](double log_odds) {
    FilterState<double> after = state_;
    bar.log_odds = log_odds;
    update(settings_, after, bar);
    return log_likelihood_ratio(after.fair() - state_.fair());
  };
  // The one pair of laws for the direction that gives both moves their likelihood ratios.
  const double down = log_ratio_at(expected - size);
  const double up = log_ratio_at(expected + size);
  const double rise = up * down < 0 ? std::expm1(-down) / std::expm1(up - down) * std::exp(up) : 0.5;
  if (random.uniform() >= rise) bar.log_odds = expected - size;
  update(settings_, state_, bar);
  return std::clamp(state_.origin + bar.log_odds, -kMaxLogOdds, kMaxLogOdds);
}

}  // namespace pmbip::detail
