// The distribution function that is nearest to the prices of strikes, or of strikes and ranges.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "events/event.hpp"
#include "support/logistic.hpp"

namespace pmbip::detail {
namespace {

constexpr double kLeastPriceVariance = 1e-7;
/// Weights of a cell's pull toward its least mass. The first only spreads the mass that no contract places.
constexpr double kFree = 1e-5;
constexpr double kPinned = 1e9;
constexpr double kAtQuote = 1e7;
/// A cell has some mass, and at least a share of the price of a contract that pays on it alone.
constexpr double kLeastMass = 1e-9;
constexpr double kLeastShare = 0.1;
constexpr int kMostRounds = 30;

}  // namespace

// Weighted isotonic regression of the log-odds within their bounds, by pooling adjacent violators.
void Event::order_ladder(Price price) {
  blocks_.clear();
  const auto pool = [](const Block& a, const Block& b) {
    const double weight = a.weight + b.weight;
    return Block{a.mean + (b.mean - a.mean) * b.weight / weight, weight, std::max(a.least, b.least),
                 std::min(a.most, b.most), b.end};
  };
  const auto block_of = [&](const Member& m) {
    const auto [least, most] = m.bounds(price);
    return m.sign() > 0 ? Block{m.*price, 1 / m.noise, least, most, m.strike()}
                        : Block{-(m.*price), 1 / m.noise, -most, -least, m.strike()};
  };
  for (auto member = members.begin(); member != members.end();) {
    Block block = block_of(*member);
    for (++member; member != members.end() && member->strike() == block.end; ++member) {
      block = pool(block, block_of(*member));
    }
    for (; !blocks_.empty() && blocks_.back().value() > block.value(); blocks_.pop_back()) {
      block = pool(blocks_.back(), block);
    }
    blocks_.push_back(block);
  }
  for (auto block = blocks_.begin(); Member& member : members) {
    if (member.strike() > block->end) ++block;
    member.*price = member.sign() * block->value();
    cdf[member.strike()] = sigmoid(block->value());
    member.probability = member.from == 0 ? cdf[member.to] : 1 - cdf[member.from];
  }
}

// Weighted least squares on the prices. The cells that fall below their least mass are pinned at it, and the fit is
// repeated until they stay the same: Newton's method for a one-sided penalty.
void Event::fit_ranges(Price price) {
  const std::size_t cells = edges.size() - 1;
  // The top of the distribution function is no unknown, so its value of 1 moves to the target.
  const auto add = [&](std::size_t from, std::size_t to, double mass, double weight) {
    squares_.add({{from, -1}, {to, 1}}, mass - (to == cells ? 1 : 0), weight);
  };
  pinned_.assign(cells, 0);
  trial_.resize(cells);
  least_.assign(cells, kLeastMass);
  for (Member& member : members) {
    member.probability = sigmoid(member.*price);
    if (member.to > member.from + 1) continue;
    least_[member.from] = std::max(least_[member.from], kLeastShare * member.probability);
  }
  // A contract that the fit takes past its quote is pinned there in the same way.
  log_odds_.assign(members.size(), kUnknown);
  bool changed = true;
  for (int round = 0; changed && round < kMostRounds; ++round) {
    squares_.reset(cells - 1, widest_);
    for (std::size_t i = 0; const Member& member : members) {
      const double p = member.probability;
      add(member.from, member.to, p, 1 / (member.noise * std::pow(p * (1 - p), 2) + kLeastPriceVariance));
      if (const double bound = log_odds_[i++]; !std::isnan(bound))
        add(member.from, member.to, sigmoid(bound), kAtQuote);
    }
    for (std::size_t j = 0; j < cells; ++j) add(j, j + 1, least_[j], pinned_[j] != 0 ? kPinned : kFree);
    squares_.solve();
    changed = false;
    for (std::size_t i = 0; i < members.size(); ++i) {
      const auto [least, most] = members[i].bounds(price);
      const double fitted =
          squares_.value({{members[i].from, -1}, {members[i].to, 1}}) + (members[i].to == cells ? 1 : 0);
      const double found = price_to_log_odds(fitted);
      if (!std::isnan(log_odds_[i]) || (found >= least && found <= most)) continue;
      log_odds_[i] = std::clamp(found, least, most);
      changed = true;
    }
    for (std::size_t j = 0; j < cells; ++j) {
      trial_[j] = squares_.value({{j, -1}, {j + 1, 1}}) + (j + 1 == cells ? 1 : 0);
      const auto is_low = static_cast<char>(trial_[j] < least_[j]);
      changed = std::exchange(pinned_[j], is_low) != is_low || changed;
      trial_[j] = std::max(trial_[j], least_[j]);
    }
  }
  std::partial_sum(trial_.begin(), trial_.end(), cdf.begin() + 1);
  for (double& value : cdf) value /= cdf.back();
  for (Member& member : members) {
    member.probability = cdf[member.to] - cdf[member.from];
    member.*price = logit(member.probability);
  }
}

}  // namespace pmbip::detail
