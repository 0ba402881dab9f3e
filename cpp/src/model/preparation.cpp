// Bars into periods. Nothing here looks ahead or depends on a parameter.
#include <algorithm>
#include <cmath>

#include "model/bar_faults.hpp"
#include "pmbip/history.hpp"
#include "support/check.hpp"

namespace pmbip {
namespace {

// Scales are powers of these two covariates, so each is held within a range that real markets do not leave.
constexpr double kVolatilityRange = 1e3;
constexpr double kLeastLevel = 4e-3;  // 4 p (1 - p) at a price of .001
constexpr double kStallMemory = 16;   // periods
constexpr double kJump = 1;           // in log-odds: wider than a spread, even that from .01 to .02
constexpr double kLeap = 3;           // as from .05 to .5. Far beyond it, a move's size is mostly the clip at 0 or 1

/// Runs from 0 at `start` to 1 at `end`.
double ramp(double value, double start, double end) { return std::clamp((value - start) / (end - start), 0.0, 1.0); }

/// log(x) for x above 1e-6, to within 1e-14. The library's log takes another path near 1, where these covariates hover,
/// and a mispredicted branch costs more than the logarithm.
double steady_log(double x) { return std::log(0x1p21 * x) - std::log(0x1p21); }

/// What is left of a move once it has undone the jump before it. The return from a stray print leaves nothing.
double net_of_return(double move, double previous) {
  if (std::abs(previous) <= kJump || move * previous >= 0) return move;
  const double undone = std::min(std::abs(move), std::abs(previous)) * ramp(std::abs(previous), kJump, 2 * kJump);
  return move - std::copysign(undone, move);
}

/// The part of a move that may yet bounce back: all of it up to kLeap, falling to none at twice that.
double in_doubt(double move) {
  return std::abs(move) <= kLeap ? move : std::copysign(std::max(2 * kLeap - std::abs(move), 0.0), move);
}

}  // namespace

Bars::Bars(const History& history, std::span<const Covariate> covariates) : history_(history), count_(history.bars()) {
  for (std::size_t j = 0; j < covariates.size(); ++j) {
    columns_.at(j) = detail::find_column(history.covariates, covariates[j].name);
  }
}

Bar Bars::operator[](std::size_t bar) const {
  const History& history = history_;
  // Columns are aligned at their ends, as one may lack a value for the first bar.
  const std::size_t from_end = count_ - bar;
  const auto at = [from_end](std::span<const double> values, double otherwise) {
    return values.size() < from_end ? otherwise : values[values.size() - from_end];
  };
  const bool priced = history.log_odds.empty();
  Bar found{.log_odds = priced ? price_to_log_odds(history.price[bar]) : history.log_odds[bar],
            .price = priced ? history.price[bar] : 1 / (1 + std::exp(-history.log_odds[bar])),
            .bid = at(history.bid, kUnknown),
            .ask = at(history.ask, kUnknown),
            .time = at(history.time, kUnknown),
            .close_time = history.close_time.value_or(kUnknown)};
  if (history.volume.size() >= from_end) found.volume = at(history.volume, 0);
  if (history.covariates.empty()) return found;
  for (std::size_t j = 0; j < kMaxCovariates; ++j) found.covariates[j] = at(columns_[j], 0);
  return found;
}

bool Preparer::State::is_possible() const {
  const auto is_size = [](double value) { return value >= 0 && value <= 1e30; };
  return std::abs(log_odds) <= kMaxLogOdds && std::abs(previous_move) <= 2 * kMaxLogOdds && volatility >= 0 &&
         std::isfinite(volatility) && traded_bars <= kMaxPeriods &&
         std::ranges::all_of(std::array{volume_total, traded_bars, periods, std::abs(lead), lead_square, move_square},
                             is_size);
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
           .previous_move = preparation_.detect_stalls ? in_doubt(state_.previous_move) : state_.previous_move,
           .log_volatility = steady_log(std::clamp(volatility, 1 / kVolatilityRange, kVolatilityRange)),
           .log_level = steady_log(std::max(4 * odds / ((1 + odds) * (1 + odds)), kLeastLevel)),
           .stall = stall()},
          bar.covariates};
}

double Preparer::stall() const {
  if (!preparation_.detect_stalls) return 0;
  // Moves that average more than a jump are stray prints, not a market finding its level.
  const double from_volatility = ramp(state_.volatility, 0.75 * kJump, 1.5 * kJump);
  if (state_.periods < kStallMemory || state_.move_square == 0) return from_volatility;
  // The squared distance from the recent mean price, over the squared move, is about 1/2 for noise around a
  // fixed price and about kStallMemory / 2 for a random walk.
  return std::max(from_volatility, ramp(state_.lead_square / state_.move_square, 1.5, 0.75));
}

std::optional<Period> Preparer::push(const Bar& bar) {
  const double log_odds = bar.log_odds;
  const double traded = bar.volume.value_or(0);
  const auto count_volume = [&] {
    state_.volume_total += traded;
    state_.traded_bars += traded > 0 ? 1 : 0;
  };
  // A model with bounce expects part of the last move to be undone. Trading on at the new price after a jump shows
  // that it held, so that one flat bar is a period.
  if (preparation_.skip_flat && log_odds == state_.log_odds &&
      !(std::abs(state_.previous_move) > kJump && traded > 0)) {
    count_volume();
    return std::nullopt;
  }
  Period period = upcoming(bar);
  count_volume();
  const double move = period.move = log_odds - state_.log_odds;
  state_.previous_move = preparation_.detect_stalls ? net_of_return(move, state_.previous_move) : move;
  state_.volatility += (1 - preparation_.volatility_memory) * (std::abs(move) - state_.volatility);
  state_.log_odds = log_odds;
  if (preparation_.detect_stalls) {
    // The parts see move + rho * previous_move, so a share of each move counts only in the next period. What is not
    // in doubt joins this period's previous_move instead, and counts at once. Either way it counts exactly once.
    period.previous_move += move - in_doubt(state_.previous_move);
    // A tilt would multiply whatever the clip made of a print at 0 or 1.
    if (std::abs(move) > 2 * kLeap) period.stall = std::max(period.stall, ramp(std::abs(move), 2 * kLeap, 3 * kLeap));
    state_.periods += 1;
    state_.lead += move - state_.lead / kStallMemory;
    state_.lead_square += (state_.lead * state_.lead - state_.lead_square) / kStallMemory;
    state_.move_square += (move * move - state_.move_square) / kStallMemory;
  }
  return period;
}

[[gnu::flatten]] Prepared prepare(const Preparation& preparation, const History& history,
                                  std::span<const Covariate> covariates) {
  Prepared prepared;
  prepared.periods.reserve(history.bars());
  prepared.bar.reserve(history.bars());
  const Bars bars(history, covariates);
  Preparer preparer(preparation, bars[0]);
  bool moved = false;
  bool traded = false;
  for (std::size_t bar = 1; bar < history.bars(); ++bar) {
    const Bar next = bars[bar];
    traded = traded || next.volume.value_or(0) > 0;
    if (const auto period = preparer.push(next)) {
      moved = moved || period->move != 0;
      prepared.periods.push_back(*period);
      prepared.bar.push_back(bar);
    }
  }
  prepared.lacks_volume = moved && !traded;
  return prepared;
}

std::vector<Period> prepare_moves(Preparation preparation, std::span<const double> moves,
                                  std::span<const double> volumes, std::span<const Column> columns,
                                  std::span<const Covariate> covariates) {
  detail::require(moves.size() == volumes.size(), moves.size(), " moves need as many volumes, not ", volumes.size());
  const History history{.volume = volumes, .log_odds = moves, .covariates = columns};
  detail::require_no_fault(detail::find_bar_fault(history, covariates, 1));
  const Bars bars(history, covariates);
  preparation.skip_flat = false;
  Preparer preparer(preparation, Bar{});
  std::vector<Period> periods;
  periods.reserve(moves.size());
  for (std::size_t t = 0; t < moves.size(); ++t) {
    Bar bar = bars[t];
    bar.log_odds = preparer.state().log_odds + moves[t];
    bar.price = sigmoid(bar.log_odds);
    periods.push_back(preparer.push(bar).value_or(Period{}));
    periods.back().move = moves[t];  // as given, without the running sum's rounding
  }
  return periods;
}

}  // namespace pmbip
