#include "model/bar_faults.hpp"

#include <algorithm>
#include <cmath>

#include "support/check.hpp"

namespace pmbip::detail {
namespace {

bool is_price(double price) { return price >= 0 && price <= 1; }
bool is_log_odds(double log_odds) { return std::abs(log_odds) <= kMaxLogOdds; }
bool is_volume(double volume) { return volume >= 0 && volume <= kMaxVolume; }

/// The position of the first value that fails, or else their count.
template <auto Passes>
std::size_t first_failure(std::span<const double> values) {
  return static_cast<std::size_t>(std::ranges::find_if(values, [](double x) { return !Passes(x); }) - values.begin());
}

std::string volume_fault(std::span<const double> volume, std::size_t first_bar) {
  const std::size_t t = first_failure<is_volume>(volume);
  if (t == volume.size()) return {};
  return concatenate("period ", first_bar + t, " has volume ", volume[t], "; volumes must lie in [0, ", kMaxVolume,
                     "]");
}

}  // namespace

std::string find_bar_fault(const History& bars, std::size_t before) {
  const bool priced = bars.log_odds.empty();
  const std::size_t count = bars.bars();
  const std::size_t bar = priced ? first_failure<is_price>(bars.price) : first_failure<is_log_odds>(bars.log_odds);
  // The earliest fault is named. A market's first bar has no volume.
  const std::size_t first = before == 0 ? 1 : 0;
  if (!bars.volume.empty() && bar > first) {
    std::string fault = volume_fault(bars.volume.last(count - first).first(bar - first), before + first);
    if (!fault.empty()) return fault;
  }
  if (bar == count) return {};
  if (priced)
    return concatenate("period ", before + bar, " has price ", bars.price[bar], "; prices must lie in [0, 1]");
  return concatenate("period ", before + bar, " has log_odds ", bars.log_odds[bar], "; log-odds must be within ",
                     kMaxLogOdds, " of 0");
}

std::string find_volume_fault(std::span<const double> volume) { return volume_fault(volume, 1); }

std::string find_prior_fault(std::optional<double> prior) {
  if (!prior || (*prior > 0 && *prior < 1)) return {};
  return concatenate("the outcome's prior is ", *prior, "; it must lie strictly between 0 and 1");
}

void require_no_fault(const std::string& fault) { require(fault.empty(), fault); }

}  // namespace pmbip::detail
