// One event at one moment.
#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "data/clock.hpp"
#include "data/grid.hpp"
#include "events/band.hpp"
#include "events/shift.hpp"
#include "fair/belief.hpp"

namespace pmbip::detail {

/// The log-odds of a contract that is sure to pay. They are those of a price of 1, as it is clipped.
inline constexpr double kCertain = 13.815509557935018;
static_assert(kPriceBound == 1e-6);

/// What a contract's outside forecasts add to the log-odds that come from the market alone.
struct Adjustment {
  double shift = 0, slope = 0;

  /// Beyond a price of about 0.001 the slope adds no more, so that it cannot undo a market that is decided.
  static double level(double log_odds) { return std::clamp(log_odds, -7.0, 7.0); }
  [[nodiscard]] double operator()(double log_odds) const { return shift + slope * level(log_odds); }
};

/// A contract as its own history leaves it. Its prices are log-odds.
struct Standing {
  std::size_t market = 0;  ///< Its position among all markets.
  Contract contract{};
  Schedule schedule{};
  Clock clock{};  ///< One with no bar takes no part in its event.
  Belief fair{};
  double prior = 0, posterior = 0, last = 0;
  Adjustment outside{};

  /// At a time on its own clock, which means nothing if its bars have no times.
  [[nodiscard]] bool is_withdrawn(double time) const { return !std::isnan(clock.first) && time >= schedule.withdrawn; }
};

/// A contract of the event. Its prices are log-odds.
struct Member {
  std::size_t market = 0, place = 0;  ///< Its position among all markets, and among those of its event.
  double lower = 0, upper = 0;        ///< As edges of the event's grid, and infinite at an open end.
  bool exclusive = false;
  double fair = 0, posterior = 0, forecast = 0;
  double variance = 0;  ///< Of `fair`.
  Belief belief{};      ///< From its own bars.
  std::size_t bars = 1;
  double absent = 0;                          ///< From its last bar to the event's, in bars of a typical width.
  double lag = 0;                             ///< From its last reading to the event's, in the same.
  double missed = 0;                          ///< The probability that it has missed news which a sibling has seen.
  double open = 1;                            ///< The probability that it has not been settled.
  double least = -HUGE_VAL, most = HUGE_VAL;  ///< What its quote allows.
  bool is_settled = false;                    ///< Withdrawn, or past its deadline. No sibling moves it.
  bool at_floor = false;                      ///< Its own price, of YES or of NO, rests at the lowest tick.

  std::size_t from = 0, to = 0;  ///< Its bounds, as positions among the edges.
  double unseen = 0;       ///< The variance that its siblings add: of news that it has missed, or that disproves it.
  double start = 0;        ///< `fair` before it was made coherent.
  double probability = 0;  ///< Of the price that was last made coherent.
  double noise = 0;        ///< In proportion to how far it gives way to its siblings.
  double kept = 1;         ///< The share of its variance that the siblings leave.

  /// A quote bounds the fair price. A model's posterior or a forecast may disagree with it.
  [[nodiscard]] std::pair<double, double> bounds(double Member::* price) const {
    return price == &Member::fair ? std::pair(least, most) : std::pair(-HUGE_VAL, HUGE_VAL);
  }
  /// For a contract with one open end: turns its log-odds into those of lying below its strike, and back.
  [[nodiscard]] double sign() const { return from == 0 ? 1 : -1; }
  [[nodiscard]] std::size_t strike() const { return from == 0 ? to : from; }
};
using Price = double Member::*;

enum class Shape : unsigned char {
  field,     ///< Exclusive contracts with no quantity.
  brackets,  ///< Exclusive ranges of a quantity.
  ladder,    ///< Every contract has one open end.
  mixed,     ///< Ranges and strikes.
};

/// One object serves many events in turn, and keeps its memory.
struct Event {
  std::vector<Member> members;  ///< read() sorts them by their content, so that rounding ignores the order given.
  std::vector<std::size_t> withdrawn;  ///< The places of the contracts that the venue has withdrawn.
  Shape shape = Shape::field;
  Grid grid;
  bool contradicted = false;
  std::vector<double> edges;  ///< -inf, the distinct bounds, and +inf. Cell j lies between edges j and j + 1.
  std::vector<double> cdf;    ///< At the edges, for the price that was last made coherent.
  double another = 0;         ///< By the fair prices, the probability that no exclusive contract pays.

  /// Finds the members' joint fair prices and their variances.
  void read(const FairPriceFilter& siblings, std::span<const Standing> standings);
  /// Makes one of the members' prices coherent, given another that is. `probability` and `cdf` then describe it.
  void make_coherent(Price price, Price coherent);

  [[nodiscard]] bool is_exclusive() const { return shape == Shape::field || shape == Shape::brackets; }
  [[nodiscard]] bool is_one_sided(const Member& member) const {
    return member.from == 0 || member.to + 1 == edges.size();
  }

 private:
  /// Whether exclusive brackets cover every value.
  [[nodiscard]] bool is_complete() const { return shape == Shape::brackets && std::ranges::count(covered_, 0) == 0; }

  // event.cpp
  void arrange();
  void cohere(Price price, double shortfall);
  // members.cpp
  void take(std::span<const Standing> standings);
  void place_on_grid(std::span<const Standing> standings);
  void find_floors();
  void settle_deadlines(std::span<const Standing> standings);
  // news.cpp
  void confirm_news(const FairPriceFilter& venue);
  void allow_for_news(const FairPriceFilter& venue, double needed_shift);
  void doubt_disorder(const FairPriceFilter& venue);
  // contradiction.cpp
  [[nodiscard]] bool prices_contradict_kind() const;
  // book.cpp
  void discount_floors();
  double close_book();
  void weigh_book(const FairPriceFilter& siblings);
  void balance_book(Price price, double shortfall);
  void cumulate_brackets();
  // monotone.cpp
  void order_ladder(Price price);
  void fit_ranges(Price price);
  // smooth.cpp
  void smooth(const FairPriceFilter& siblings);
  void choose_axis(std::size_t first, std::size_t last);
  void measure_bends(double roughness);

  /// The curvature of the distribution function's log-odds at one edge.
  struct Bend {
    double before = 0, after = 0;  ///< The reciprocals of the distances to the edges on either side.
    double value = 0, precision = 0, weight = 0;
  };
  /// A contract's log-odds, linearised in the distribution function's log-odds at its two ends.
  struct Slopes {
    double from, to, residual, variance;
  };
  /// Adjacent strikes that share one value.
  struct Block {
    double mean, weight, least, most;
    std::size_t end;

    /// Where the quotes themselves are out of order, it lies between them.
    [[nodiscard]] double value() const { return std::clamp(mean, std::min(least, most), std::max(least, most)); }
  };

  bool has_points_ = false;      ///< Some contract pays on one value.
  std::size_t widest_ = 1;       ///< The most cells that a contract with two finite ends spans.
  double closure_ = 0;           ///< How far the exclusive contracts are known to sum to one, from 0 to 1.
  double typical_variance_ = 0;  ///< The median of the members'.
  std::vector<char> covered_, pinned_;
  std::vector<double> axis_, least_, log_odds_, trial_;
  std::vector<Shifted> shifted_;
  std::vector<Member*> strikes_;  ///< The members with one open end, in order.
  std::vector<Bend> bends_;
  std::vector<Slopes> slopes_;
  std::vector<Block> blocks_;
  BandedLeastSquares squares_;
};

}  // namespace pmbip::detail
