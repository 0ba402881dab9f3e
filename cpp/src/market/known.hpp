// A model with no free parameter. Its answer is exact, and no period needs to be kept.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "market/solve.hpp"
#include "market/state.hpp"

namespace pmbip::detail {

class KnownModel {
 public:
  /// Expects model.dimension() == 0. The kernel sums a market's periods `periods_at_once` at a time. At 1, rounding
  /// does not depend on how the bars are divided among calls.
  explicit KnownModel(Model model, std::size_t periods_at_once = 128);

  /// As detail::take_bars, and adds the new periods to each state's log_likelihood.
  void take_bars(std::span<const History> histories, std::span<MarketState> states, Team& team) const;
  [[nodiscard]] Evidence evidence(const MarketState& state) const;
  /// log BF after each of these periods.
  [[nodiscard]] std::vector<double> running_log_bf(std::span<const Period> periods) const;

  /// If the model reads the fair price and all its types have one tilt, log BF is that tilt times the fair price's
  /// move.
  [[nodiscard]] std::optional<double> common_tilt() const { return common_tilt_; }

 private:
  Model model_;
  std::size_t periods_at_once_;
  std::vector<double> theta_;
  std::optional<double> common_tilt_;
};

}  // namespace pmbip::detail
