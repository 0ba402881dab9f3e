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

Preparer::Preparer(const Preparation& preparation, double first_log_odds)
    : preparation_(preparation), log_odds_(first_log_odds), volatility_(preparation.initial_volatility) {
  detail::require(preparation.initial_volatility > 0 && std::isfinite(preparation.initial_volatility),
                  "initial_volatility must be positive and finite, not ", preparation.initial_volatility);
  detail::require(preparation.volatility_memory >= 0 && preparation.volatility_memory <= 1,
                  "volatility_memory must lie in [0, 1], not ", preparation.volatility_memory);
}

Period Preparer::upcoming(std::optional<double> volume) const {
  double scaled = volume.value_or(1);
  if (preparation_.relative_volume && volume) {
    const double total = volume_total_ + *volume;
    scaled = total > 0 ? *volume / total * (traded_bars_ + (*volume > 0 ? 1 : 0)) : 1;
  }
  const double odds = std::exp(-std::abs(log_odds_));
  const double volatility = volatility_ / preparation_.initial_volatility;
  return {.move = 0,
          .volume = scaled,
          .log_volume = steady_log(1 + scaled),
          .previous_move = preparation_.detect_stalls ? in_doubt(previous_move_) : previous_move_,
          .log_volatility = steady_log(std::clamp(volatility, 1 / kVolatilityRange, kVolatilityRange)),
          .log_level = steady_log(std::max(4 * odds / ((1 + odds) * (1 + odds)), kLeastLevel)),
          .stall = stall()};
}

double Preparer::stall() const {
  if (!preparation_.detect_stalls) return 0;
  // Moves that average more than a jump are stray prints, not a market finding its level.
  const double turmoil = ramp(volatility_, 0.75 * kJump, 1.5 * kJump);
  if (periods_ < kStallMemory || move_square_ == 0) return turmoil;
  // The squared distance from the recent mean price, over the squared move, is about 1/2 for noise around a
  // fixed price and about kStallMemory / 2 for a random walk.
  return std::max(turmoil, ramp(lead_square_ / move_square_, 1.5, 0.75));
}

std::optional<Period> Preparer::push(double log_odds, std::optional<double> volume) {
  const double traded = volume.value_or(0);
  const auto count_volume = [&] {
    volume_total_ += traded;
    traded_bars_ += traded > 0 ? 1 : 0;
  };
  // A model with bounce expects part of the last move to be undone. Trading on at the new price after a jump shows
  // that it held, so that one flat bar is a period.
  if (preparation_.skip_flat && log_odds == log_odds_ && !(std::abs(previous_move_) > kJump && traded > 0)) {
    count_volume();
    return std::nullopt;
  }
  Period period = upcoming(volume);
  count_volume();
  const double move = period.move = log_odds - log_odds_;
  previous_move_ = preparation_.detect_stalls ? net_of_return(move, previous_move_) : move;
  volatility_ += (1 - preparation_.volatility_memory) * (std::abs(move) - volatility_);
  log_odds_ = log_odds;
  if (preparation_.detect_stalls) {
    // The parts see move + rho * previous_move, so a share of each move counts only in the next period. What is not
    // in doubt joins this period's previous_move instead, and counts at once. Either way it counts exactly once.
    period.previous_move += move - in_doubt(previous_move_);
    // A tilt would multiply whatever the clip made of a print at 0 or 1.
    if (std::abs(move) > 2 * kLeap) period.stall = std::max(period.stall, ramp(std::abs(move), 2 * kLeap, 3 * kLeap));
    periods_ += 1;
    lead_ += move - lead_ / kStallMemory;
    lead_square_ += (lead_ * lead_ - lead_square_) / kStallMemory;
    move_square_ += (move * move - move_square_) / kStallMemory;
  }
  return period;
}

[[gnu::flatten]] Prepared prepare(const Preparation& preparation, const History& history) {
  Prepared prepared;
  prepared.periods.reserve(history.bars());
  prepared.bar.reserve(history.bars());
  Preparer preparer(preparation, history.log_odds_at(0));
  bool moved = false;
  bool traded = false;
  const std::span<const double> volumes = history.volume.last(std::min(history.volume.size(), history.bars() - 1));
  for (std::size_t bar = 1; bar < history.bars(); ++bar) {
    const std::optional<double> volume = volumes.empty() ? std::nullopt : std::optional(volumes[bar - 1]);
    traded = traded || volume.value_or(0) > 0;
    if (const auto period = preparer.push(history.log_odds_at(bar), volume)) {
      moved = moved || period->move != 0;
      prepared.periods.push_back(*period);
      prepared.bar.push_back(bar);
    }
  }
  prepared.lacks_volume = moved && !traded;
  return prepared;
}

std::vector<Period> prepare_moves(Preparation preparation, std::span<const double> moves,
                                  std::span<const double> volumes) {
  detail::require(moves.size() == volumes.size(), moves.size(), " moves need as many volumes, not ", volumes.size());
  detail::require_no_fault(detail::find_bar_fault({.volume = volumes, .log_odds = moves}, 1));
  preparation.skip_flat = false;
  Preparer preparer(preparation, 0);
  std::vector<Period> periods;
  periods.reserve(moves.size());
  for (std::size_t t = 0; t < moves.size(); ++t) {
    periods.push_back(preparer.push(preparer.log_odds() + moves[t], volumes[t]).value_or(Period{}));
    periods.back().move = moves[t];  // as given, without the running sum's rounding
  }
  return periods;
}

}  // namespace pmbip
