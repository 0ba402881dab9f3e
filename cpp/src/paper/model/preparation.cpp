// Bars into periods. Nothing here looks ahead or depends on a parameter.
#include <algorithm>
#include <cmath>

#include "data/bar_faults.hpp"
#include "paper/model/fields.hpp"
#include "pmbip/history.hpp"
#include "support/check.hpp"

namespace pmbip {
namespace {

/// log(x) for x above 1e-6, to within 1e-14. The library's log takes another path near 1, where these covariates hover,
/// and a mispredicted branch costs more than the logarithm.
double steady_log(double x) { return std::log(0x1p21 * x) - std::log(0x1p21); }

}  // namespace

Bars::Bars(const History& history, std::span<const Covariate> covariates) : history_(history), count_(history.bars()) {
  for (std::size_t j = 0; j < covariates.size(); ++j) {
    columns_.at(j) = detail::find_column(history.covariates, covariates[j].name);
  }
}

Bar Bars::operator[](std::size_t bar) const {
  const bool priced = history_.log_odds.empty();
  Bar found = at(bar, priced ? price_to_log_odds(history_.price[bar]) : history_.log_odds[bar]);
  found.price = priced ? history_.price[bar] : 1 / (1 + std::exp(-history_.log_odds[bar]));
  return found;
}

Bar Bars::at(std::size_t bar, double log_odds) const {
  const History& history = history_;
  // Columns are aligned at their ends, as one may lack a value for the first bar.
  const std::size_t from_end = count_ - bar;
  const auto at = [from_end](std::span<const double> values, double otherwise) {
    return values.size() < from_end ? otherwise : values[values.size() - from_end];
  };
  Bar found{.log_odds = log_odds,
            .bid = at(history.bid, kUnknown),
            .ask = at(history.ask, kUnknown),
            .time = at(history.time, kUnknown),
            .close_time = history.close_time.value_or(kUnknown)};
  if (history.volume.size() >= from_end) found.volume = at(history.volume, 0);
  if (history.covariates.empty()) return found;
  for (std::size_t j = 0; j < kMaxCovariates; ++j) found.covariates[j] = at(columns_[j], 0);
  return found;
}

Preparer::Preparer(const Preparation& preparation, const Bar& first)
    : preparation_(preparation), state_{.log_odds = first.log_odds, .volatility = preparation.initial_volatility} {
  detail::require(preparation.initial_volatility > 0 && std::isfinite(preparation.initial_volatility),
                  "initial_volatility must be positive and finite, not ", preparation.initial_volatility);
  detail::require(preparation.volatility_memory >= 0 && preparation.volatility_memory <= 1,
                  "volatility_memory must lie in [0, 1], not ", preparation.volatility_memory);
}

Period Preparer::upcoming(const Bar& bar) const {
  const std::optional<double>& volume = bar.volume;
  double scaled = volume.value_or(1);
  if (preparation_.relative_volume && volume) {
    const double total = state_.volume_total + *volume;
    scaled = total > 0 ? *volume / total * (state_.traded_bars + (*volume > 0 ? 1 : 0)) : 1;
  }
  const double odds = std::exp(-std::abs(state_.log_odds));
  const double volatility = state_.volatility / preparation_.initial_volatility;
  return {{.move = 0,
           .volume = scaled,
           .log_volume = steady_log(1 + scaled),
           .previous_move = state_.previous_move,
           .log_volatility = steady_log(std::clamp(volatility, 1 / detail::kVolatilityRange, detail::kVolatilityRange)),
           .log_level = steady_log(std::max(4 * odds / ((1 + odds) * (1 + odds)), detail::kLeastLevel))},
          bar.covariates};
}

void Preparer::count_volume(const Bar& bar) {
  const double traded = bar.volume.value_or(0);
  state_.volume_total += traded;
  state_.traded_bars += traded > 0 ? 1 : 0;
}

std::optional<Period> Preparer::push(const Bar& bar) {
  if (!preparation_.skip_flat || bar.log_odds != state_.log_odds) return push_every(bar);
  count_volume(bar);
  return std::nullopt;
}

Period Preparer::push_every(const Bar& bar) {
  Period period = upcoming(bar);
  count_volume(bar);
  period.move = state_.previous_move = bar.log_odds - state_.log_odds;
  state_.volatility += (1 - preparation_.volatility_memory) * (std::abs(period.move) - state_.volatility);
  state_.log_odds = bar.log_odds;
  return period;
}

std::vector<Period> prepare_moves(const Preparation& preparation, std::span<const double> moves,
                                  std::span<const double> volumes, std::span<const Column> columns,
                                  std::span<const Covariate> covariates) {
  detail::require(moves.size() == volumes.size(), moves.size(), " moves need as many volumes, not ", volumes.size());
  const History history{.volume = volumes, .log_odds = moves, .covariates = columns};
  detail::require_no_fault(detail::find_bar_fault(history, covariates, 1));
  const Bars bars(history, covariates);
  Preparer preparer(preparation, Bar{});
  std::vector<Period> periods;
  periods.reserve(moves.size());
  for (std::size_t t = 0; t < moves.size(); ++t) {
    Bar bar = bars[t];
    bar.log_odds = preparer.state().log_odds + moves[t];
    bar.price = sigmoid(bar.log_odds);
    periods.push_back(preparer.push_every(bar));
    periods.back().move = moves[t];  // as given, without the running sum's rounding
  }
  return periods;
}

}  // namespace pmbip
