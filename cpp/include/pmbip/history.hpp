// A market's history, and its causal preparation into the periods that the likelihood reads.
#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace pmbip {

/// Prices are clipped to [kPriceBound, 1 - kPriceBound] before the logit. Log-odds are taken as given.
inline constexpr double kPriceBound = 1e-6;
inline constexpr double kMaxLogOdds = 1e6;
inline constexpr double kMaxVolume = 1e15;
inline constexpr std::size_t kMaxPeriods = 10'000'000;
inline constexpr std::size_t kMaxContracts = 2000;  ///< In one event.
inline constexpr std::size_t kMaxCovariates = 6;
inline constexpr double kMaxCovariateSize = 1e12;
/// Stands for a quote or a time that is not known.
inline constexpr double kUnknown = std::numeric_limits<double>::quiet_NaN();

/// The log-odds of a price, after clipping.
double price_to_log_odds(double price);
double sigmoid(double log_odds);

/// A column of the histories that a model's parts may read by name.
struct Covariate {
  std::string name;
  bool is_signed = false;  ///< It changes sign when YES and NO change places, as signed order flow does.
};

/// The values of a covariate or an outside forecast in one market. Like volumes, they are T, or T + 1 with the first
/// unused.
struct Column {
  std::string_view name;
  std::span<const double> values;
};

/// All that is known of a market at the end of one bar.
struct Bar {
  double log_odds = 0;
  double price = kUnknown;         ///< As given, without clipping.
  std::optional<double> volume{};  ///< Traded since the bar before.
  double bid = kUnknown;
  double ask = kUnknown;
  double time = kUnknown;  ///< In seconds since 1970, as is the market's scheduled end.
  double close_time = kUnknown;
  std::array<double, kMaxCovariates> covariates{};  ///< In the model's order.
};

enum class EventKind : unsigned char {
  none,       ///< The contract is read alone.
  exclusive,  ///< At most one contract of the event pays.
  nested,     ///< A strike or a range of one quantity.
};

/// A market's place in its event. It pays where lower < quantity <= upper; NaN is unbounded.
/// With equal bounds it pays on that one value.
struct Contract {
  std::int64_t event = 0;
  EventKind kind = EventKind::none;
  double lower = kUnknown;
  double upper = kUnknown;
  bool dated = false;      ///< The quantity is a time, so a bound is also a deadline.
  double step = kUnknown;  ///< The quantity is published as a multiple of this. If NaN, it is taken as continuous.

  [[nodiscard]] bool is_bounded() const { return std::isfinite(lower) || std::isfinite(upper); }
};

/// A view of one market's bars. The caller keeps the values alive.
struct History {
  std::span<const double> price{};     ///< T + 1 probabilities of YES.
  std::span<const double> volume{};    ///< T values, T + 1 with the first unused, or none if unknown.
  std::span<const double> log_odds{};  ///< Stands in place of `price`, and wins where both are given.
  std::optional<double> prior{};       ///< P(Y = 1) before the history; by default the first price.
  std::span<const double> bid{};       ///< T + 1 quotes for YES, NaN where there was none; or no values at all.
  std::span<const double> ask{};
  std::span<const double> time{};      ///< T + 1 times in seconds since 1970, NaN where unknown; or no values at all.
  std::optional<double> close_time{};  ///< The scheduled end.
  std::span<const Column> covariates{};
  Contract contract{};                 ///< Histories of one call whose contracts share an event are read together.
  std::span<const double> bid_size{};  ///< What rests at the best quotes, laid out as they are.
  std::span<const double> ask_size{};
  std::optional<double> event_time{};      ///< When the outcome begins to be known.
  std::optional<double> withdrawn_time{};  ///< When the venue withdrew the contract. From then on it cannot pay.
  /// Forecasts of YES from outside the market, each under the bar at which it was known, and NaN where none came.
  /// A column may also lack the first bar, or have one value, which is known at the last bar.
  std::span<const Column> outside{};

  [[nodiscard]] std::size_t bars() const { return log_odds.empty() ? price.size() : log_odds.size(); }
  [[nodiscard]] double log_odds_at(std::size_t bar) const;
  /// As given, without clipping, or from the log-odds.
  [[nodiscard]] double price_at(std::size_t bar) const {
    return log_odds.empty() ? price[bar] : sigmoid(log_odds[bar]);
  }
  /// The volume that came with the move to `bar` (1 or later), if known.
  [[nodiscard]] std::optional<double> volume_at(std::size_t bar) const;
  [[nodiscard]] double prior_log_odds() const;
  /// Bars [first, last). It has covariates and outside forecasts only if there are `columns` to keep their list.
  [[nodiscard]] History slice(std::size_t first, std::size_t last, std::vector<Column>* columns = nullptr) const;
  /// As it stood after `count` bars, at least 1.
  [[nodiscard]] History first(std::size_t count, std::vector<Column>& columns) const {
    return slice(0, count, &columns);
  }
};

/// A history read a bar at a time. Expects one without a fault, which must outlive it.
class Bars {
 public:
  Bars(const History& history, std::span<const Covariate> covariates);
  [[nodiscard]] Bar operator[](std::size_t bar) const;
  /// With these log-odds in place of its own, and no price.
  [[nodiscard]] Bar at(std::size_t bar, double log_odds) const;

 private:
  const History& history_;
  std::size_t count_;
  std::array<std::span<const double>, kMaxCovariates> columns_{};
};

/// What is wrong with a history that must hold these covariates, naming the period and the value; empty if nothing is.
std::string find_fault(const History& history, std::span<const Covariate> covariates = {});
/// The faults of a batch, by position. They include that of an event with too many contracts.
std::map<std::size_t, std::string> find_faults(std::span<const History> histories,
                                               std::span<const Covariate> covariates = {});

class InvalidHistory : public std::invalid_argument {
 public:
  InvalidHistory(std::size_t position, const std::string& fault)
      : std::invalid_argument("market " + std::to_string(position) + ": " + fault), market(position) {}

  /// The message without the market's position.
  [[nodiscard]] std::string_view fault() const {
    const std::string_view message = what();
    return message.substr(message.find(": ") + 2);
  }

  std::size_t market;  ///< Position in the batch.
};

/// Throws InvalidHistory for the first history with a fault.
void validate(std::span<const History> histories, std::span<const Covariate> covariates = {});

/// The covariates that every period has. paper/model/fields.hpp names them.
template <class T>
struct Covariates {
  T move;            ///< In log-odds.
  T volume;          ///< Raw or relative, as the Preparation says; 1 where unknown.
  T log_volume;      ///< log(1 + volume)
  T previous_move;   ///< 0 in the first period.
  T log_volatility;  ///< log(h / initial_volatility), h the running mean of earlier |moves|.
  T log_level;       ///< log(4 p (1 - p)) at the previous price.
};

/// One period as the model sees it.
template <class T>
struct BasicPeriod : Covariates<T> {
  std::array<T, kMaxCovariates> named;  ///< The model's own covariates, in its order; 0 past the last.
};
using Period = BasicPeriod<double>;

/// How bars become periods. The default is the paper's: every bar, at its raw volume.
struct Preparation {
  bool skip_flat = false;        ///< A bar with no move is no period.
  bool relative_volume = false;  ///< Divide volume by the mean of the positive volumes so far.
  double initial_volatility = 0.2;
  double volatility_memory = 0.8;  ///< h <- memory * h + (1 - memory) * |move|
  /// Each trade or tight quote is a period, whose move is that of the fair log-odds and not of the printed price.
  bool fair_price = false;

  /// For a model of the prices that real venues print.
  static Preparation real_bars() { return {.skip_flat = true, .relative_volume = true}; }
};

/// Turns bars into periods one at a time, for batches, streams and the simulator alike.
class Preparer {
 public:
  /// All that it remembers. It holds only doubles, so that the stability analysis can differentiate by each.
  struct State {
    double log_odds = 0;
    double previous_move = 0;
    double volatility = 0;
    double volume_total = 0;
    double traded_bars = 0;
  };

  Preparer(const Preparation& preparation, const Bar& first);
  Preparer(const Preparation& preparation, const State& state) : preparation_(preparation), state_(state) {}

  /// The period that this bar would make with a move of 0. Its price is not read.
  [[nodiscard]] Period upcoming(const Bar& bar) const;
  /// Takes the next bar. Returns its period, unless the bar is skipped.
  std::optional<Period> push(const Bar& bar);
  /// The same, but no bar is skipped.
  Period push_every(const Bar& bar);
  [[nodiscard]] const State& state() const { return state_; }

 private:
  void count_volume(const Bar& bar);

  Preparation preparation_;
  State state_;
};

/// One period for each move, flat or not, as if from a first price of one half. Checks its input.
std::vector<Period> prepare_moves(const Preparation& preparation, std::span<const double> moves,
                                  std::span<const double> volumes, std::span<const Column> columns = {},
                                  std::span<const Covariate> covariates = {});

}  // namespace pmbip
