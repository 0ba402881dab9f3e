// What any taker would have got from an order like this one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "moves/traders/bets.hpp"

namespace pmbip::detail {

/// A response as a sum of effects: one for each of some classes of bets, and one for the market.
class Baseline {
 public:
  /// Every effect, and each market's variance, is shrunk as if it had `prior_bets` more bets of the ordinary kind.
  Baseline(const Records& records, float Bet::* response, std::vector<std::uint8_t Bet::*> classes, double prior_bets);

  [[nodiscard]] double expected(const Bet& bet) const;
  /// Of the response about what is expected, in the bet's market.
  [[nodiscard]] double variance(const Bet& bet) const { return variances_[static_cast<std::size_t>(bet.market)]; }
  [[nodiscard]] double mean() const { return mean_; }

 private:
  /// The factors are the classes, and then the market.
  [[nodiscard]] std::size_t level(const Bet& bet, std::size_t factor) const {
    return factor < classes_.size() ? bet.*classes_[factor] : static_cast<std::size_t>(bet.market);
  }

  std::vector<std::uint8_t Bet::*> classes_;
  double mean_ = 0;
  std::vector<std::vector<double>> effects_;
  std::vector<double> variances_;
};

}  // namespace pmbip::detail
