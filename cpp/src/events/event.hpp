// One event at one moment.
#pragma once

#include <cstddef>
#include <vector>

#include "data/clock.hpp"
#include "events/band.hpp"
#include "pmbip/fair_price.hpp"

namespace pmbip::detail {

/// A contract as its own history leaves it. Its prices are log-odds.
struct Standing {
  std::size_t market = 0;  ///< Its position among all markets.
  Contract contract{};
  Clock clock{};  ///< One with no bar takes no part in its event.
  FairPrice fair{};
  double prior = 0, posterior = 0, last = 0;
};

/// A contract of the event. Its prices are log-odds.
struct Member {
  std::size_t market = 0, place = 0;  ///< Its position among all markets, and among those of its event.
  double lower = 0, upper = 0;        ///< Infinite at an open end.
  bool exclusive = false;
  double fair = 0, posterior = 0, forecast = 0;
  double variance = 0;  ///< Of `fair`.
  double idle = 0;      ///< From its last bar to the event's, in typical gaps.
  std::size_t bars = 1;

  // The rest is set by Event::read.
  std::size_t from = 0, to = 0;  ///< Its bounds, as positions among the edges.
  double own = 0;                ///< `fair` as it came.
  double probability = 0;        ///< Of the price that was last made coherent.
  double noise = 0;              ///< In proportion to how far it gives way to its siblings.
  double kept = 1;               ///< The share of its variance that the siblings leave.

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
  Shape shape = Shape::field;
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
  // event.cpp
  void take(std::span<const Standing> standings);
  void arrange();
  void doubt_strays();
  void cohere(Price price, double shortfall);
  // contradiction.cpp
  [[nodiscard]] bool prices_contradict_kind() const;
  // book.cpp
  void weigh_book(const FairPriceFilter& siblings);
  void balance_book(Price price, double shortfall);
  void cumulate_brackets();
  // monotone.cpp
  void order_ladder(Price price);
  void fit_ranges(Price price);
  // smooth.cpp
  void smooth(const FairPriceFilter& siblings);
  void choose_axis();
  void measure_bends();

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
    double value, weight;
    std::size_t end;
  };

  std::size_t widest_ = 1;       ///< The most cells that a contract with two finite ends spans.
  double closure_ = 0;           ///< How far the exclusive contracts are known to sum to one, from 0 to 1.
  double typical_variance_ = 0;  ///< The median of the members'.
  std::vector<char> covered_, pinned_;
  std::vector<double> axis_, weights_, least_, log_odds_, trial_;
  std::vector<Bend> bends_;
  std::vector<Slopes> slopes_;
  std::vector<Block> blocks_;
  BandedLeastSquares squares_;
};

}  // namespace pmbip::detail
