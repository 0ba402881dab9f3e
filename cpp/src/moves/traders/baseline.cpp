#include "moves/traders/baseline.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace pmbip::detail {
namespace {

constexpr int kSweeps = 3;
constexpr std::size_t kMostClasses = 256;

struct Mean {
  double sum = 0, count = 0;

  void add(double value) {
    sum += value;
    ++count;
  }
  [[nodiscard]] double shrunk(double prior_count, double prior_mean = 0) const {
    return (sum + prior_count * prior_mean) / std::max(count + prior_count, 1.0);
  }
};

}  // namespace

Baseline::Baseline(const Records& records, float Bet::* response, std::vector<std::uint8_t Bet::*> classes,
                   double prior_bets)
    : classes_(std::move(classes)), effects_(classes_.size(), std::vector<double>(kMostClasses)) {
  effects_.emplace_back(records.n_markets());
  const auto each_residual = [&](const auto& visit) {
    for (const Bet& bet : records.bets()) {
      if (!std::isnan(bet.*response)) visit(bet, bet.*response - expected(bet));
    }
  };
  Mean all;
  each_residual([&](const Bet& /*bet*/, double residual) { all.add(residual); });
  mean_ = all.shrunk(0);

  // Backfitting. The market comes last, so that with no shrinkage its residuals sum to zero.
  for (int sweep = 0; sweep < kSweeps && all.count > 0; ++sweep) {
    for (std::size_t factor = 0; factor < effects_.size(); ++factor) {
      std::vector<double>& effects = effects_[factor];
      std::vector<Mean> means(effects.size());
      each_residual([&](const Bet& bet, double residual) {
        means[level(bet, factor)].add(residual + effects[level(bet, factor)]);
      });
      for (std::size_t k = 0; k < effects.size(); ++k) effects[k] = means[k].shrunk(prior_bets);
    }
  }

  Mean overall;
  std::vector<Mean> squares(records.n_markets());
  each_residual([&](const Bet& bet, double residual) {
    overall.add(residual * residual);
    squares[static_cast<std::size_t>(bet.market)].add(residual * residual);
  });
  for (const Mean& market : squares) variances_.push_back(market.shrunk(prior_bets, overall.shrunk(0)));
}

double Baseline::expected(const Bet& bet) const {
  double sum = mean_;
  for (std::size_t factor = 0; factor < effects_.size(); ++factor) sum += effects_[factor][level(bet, factor)];
  return sum;
}

}  // namespace pmbip::detail
