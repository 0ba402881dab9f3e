// A market's history, and its causal preparation into the periods that the likelihood reads.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

namespace pmbip {

/// Prices are clipped to [kPriceBound, 1 - kPriceBound] before the logit. Log-odds are taken as given.
inline constexpr double kPriceBound = 1e-6;
inline constexpr double kMaxLogOdds = 1e6;
inline constexpr double kMaxVolume = 1e15;
inline constexpr std::size_t kMaxPeriods = 10'000'000;

/// A view of one market's bars. The caller keeps the values alive.
struct History {
  std::span<const double> price{};     ///< T + 1 probabilities of YES.
  std::span<const double> volume{};    ///< T values, T + 1 with the first unused, or none if unknown.
  std::span<const double> log_odds{};  ///< Stands in place of `price`, and wins where both are given.
  std::optional<double> prior{};       ///< P(Y = 1) before the history; by default the first price.

  [[nodiscard]] std::size_t bars() const { return log_odds.empty() ? price.size() : log_odds.size(); }
  [[nodiscard]] double log_odds_at(std::size_t bar) const;
  /// As given, without clipping, or from the log-odds.
  [[nodiscard]] double price_at(std::size_t bar) const;
  /// The volume that came with the move to `bar` (1 or later), if known.
  [[nodiscard]] std::optional<double> volume_at(std::size_t bar) const;
  [[nodiscard]] double prior_log_odds() const;
};

/// What is wrong with a history, naming the period and the value; empty if nothing is.
std::string find_fault(const History& history);

class InvalidHistory : public std::invalid_argument {
 public:
  InvalidHistory(std::size_t position, const std::string& fault)
      : std::invalid_argument("market " + std::to_string(position) + ": " + fault), market(position) {}

  std::size_t market;  ///< Position in the batch.
};

/// Throws InvalidHistory for the first history with a fault.
void validate(std::span<const History> histories);

/// The log-odds of a price, after clipping.
double price_to_log_odds(double price);
double sigmoid(double log_odds);

/// One period as the model's parts see it. All but `move` is known before it, save at a stray print.
template <class T>
struct Covariates {
  T move;            ///< In log-odds.
  T volume;          ///< Raw or relative, as the Preparation says; 1 where unknown.
  T log_volume;      ///< log(1 + volume)
  T previous_move;   ///< 0 in the first period. With detect_stalls, preparation.cpp adjusts it around jumps.
  T log_volatility;  ///< log(h / initial_volatility), h the running mean of earlier |moves|.
  T log_level;       ///< log(4 p (1 - p)) at the previous price.
  T stall;           ///< 1 while the price bounces within a band, 0 while it travels as a random walk does.
};
using Period = Covariates<double>;

/// How bars become periods. The default is the paper's: every bar, at its raw volume.
struct Preparation {
  bool skip_flat = false;        ///< A bar with no move is no period.
  bool relative_volume = false;  ///< Divide volume by the mean of the positive volumes so far.
  double initial_volatility = 0.2;
  double volatility_memory = 0.8;  ///< h <- memory * h + (1 - memory) * |move|
  bool detect_stalls = false;      ///< Find stalls and stray prints. Without it, Covariates::stall is always 0.

  /// The choice for real venues.
  static Preparation real_bars() { return {.skip_flat = true, .relative_volume = true, .detect_stalls = true}; }
};

/// Turns bars into periods one at a time, for batches, streams and the simulator alike. It holds plain numbers.
class Preparer {
 public:
  Preparer() = default;
  Preparer(const Preparation& preparation, double first_log_odds);

  /// The covariates that a bar with this volume would have, with a move of 0.
  [[nodiscard]] Period upcoming(std::optional<double> volume) const;
  /// Takes the next bar. Returns its period, unless the bar is skipped.
  std::optional<Period> push(double log_odds, std::optional<double> volume);
  [[nodiscard]] double log_odds() const { return log_odds_; }

 private:
  [[nodiscard]] double stall() const;

  Preparation preparation_;
  double log_odds_ = 0;
  double previous_move_ = 0;
  double volatility_ = 0;
  double volume_total_ = 0;
  double traded_bars_ = 0;
  // Running means over recent periods, for stall().
  double periods_ = 0;
  double lead_ = 0;  ///< Of the log-odds over their running mean.
  double lead_square_ = 0;
  double move_square_ = 0;
};

struct Prepared {
  std::vector<Period> periods;
  std::vector<std::size_t> bar;  ///< The bar at which each period ends.
  bool lacks_volume = false;     ///< The price moves, yet volume is unknown or zero throughout.
};

/// Expects a history without a fault.
Prepared prepare(const Preparation& preparation, const History& history);

/// One period for each move, flat or not, as if from a first price of one half. Checks its input.
std::vector<Period> prepare_moves(Preparation preparation, std::span<const double> moves,
                                  std::span<const double> volumes);

}  // namespace pmbip
