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
  enum class Use : unsigned char {
    batch,  ///< Every state is new, and takes its whole history at once.
    live,   ///< Rounding must not depend on how the bars are divided among calls.
  };

  /// Expects model.dimension() == 0.
  explicit KnownModel(Model model, Use use = Use::batch);

  /// As detail::take_bars, and adds the new periods to each state's log_likelihood.
  void take_bars(std::span<const History> histories, std::span<MarketState> states, Team& team) const;
  [[nodiscard]] Evidence evidence(const MarketState& state) const;
  /// log BF after each of these periods.
  [[nodiscard]] std::vector<double> running_log_bf(std::span<const Period> periods) const;

  /// If the model reads the fair price and all its types have one tilt, log BF is that tilt times the fair price's
  /// move.
  [[nodiscard]] std::optional<double> common_tilt() const { return common_tilt_; }

 private:
  // From the fastest to the most general.
  void take_with_common_tilt(double tilt, std::span<const History> histories, std::span<MarketState> states,
                             Team& team) const;
  void take_with_tilts(std::span<const History> histories, std::span<MarketState> states, Team& team) const;
  void take_with_any_types(std::span<const History> histories, std::span<MarketState> states, Team& team) const;

  Model model_;
  Use use_;
  std::vector<double> theta_;
  std::optional<double> common_tilt_;
  std::vector<TiltType> tilt_types_;
};

}  // namespace pmbip::detail
