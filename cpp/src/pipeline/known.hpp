// A model with no free parameter. Its answer is exact, and no period needs to be kept.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "paper/market/solve.hpp"
#include "pipeline/price_model.hpp"

namespace pmbip::detail {

class KnownModel {
 public:
  enum class Use : unsigned char {
    batch,  ///< Every state is new, and takes its whole history at once.
    live,   ///< Rounding must not depend on how the bars are divided among calls.
  };

  /// Expects model.dimension() == 0.
  explicit KnownModel(Model model, Use use = Use::batch);

  /// As PriceModel::take_bars, and adds the new periods to each state's log_likelihood.
  void take_bars(std::span<const History> histories, std::span<MarketState> states, Team& team) const;
  [[nodiscard]] Alone alone(const MarketState& state, const Contract& contract) const;
  /// log BF after each of these periods.
  [[nodiscard]] std::vector<double> running_log_bf(std::span<const Period> periods) const;

 private:
  void take_without_types(double tilt, std::span<const History> histories, std::span<MarketState> states,
                          Team& team) const;

  Model model_;
  Use use_;
  std::vector<double> theta_;
  std::optional<double> common_tilt_;
};

}  // namespace pmbip::detail
