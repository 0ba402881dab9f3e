// The steps of reading an event: make the fair prices coherent, smooth the distribution, and make it coherent again.
#include "events/event.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace pmbip::detail {
namespace {

/// Beyond this variance of its log-odds, a price says nothing.
constexpr double kLargestVariance = 25;
/// A sibling's correction is taken to have an error of half its size.
constexpr double kCorrectionError = 0.5;

auto sort_key(const Member& m) {
  return std::tuple(std::isinf(m.lower) ? m.upper : m.lower, m.lower, m.upper, m.fair, m.variance, m.posterior);
}

}  // namespace

// A typical gap is the mean width of the member's bars, or of the event's if that is more.
void Event::take(std::span<const Standing> standings) {
  const bool nested = std::ranges::any_of(
      standings, [](const Standing& s) { return s.clock.bars > 0 && s.contract.kind == EventKind::nested; });
  Clock all{HUGE_VAL, -HUGE_VAL, 0};
  bool timed = true;
  members.clear();
  for (std::size_t place = 0; place < standings.size(); ++place) {
    const auto& [market, contract, clock, fair, prior, posterior, last] = standings[place];
    // Beside strikes, a contract with no bounds has no known relation to the quantity.
    if (clock.bars == 0 || (nested && !contract.is_bounded())) continue;
    members.push_back({.market = market,
                       .place = place,
                       .lower = std::isnan(contract.lower) ? -HUGE_VAL : contract.lower,
                       .upper = std::isnan(contract.upper) ? HUGE_VAL : contract.upper,
                       .exclusive = contract.kind == EventKind::exclusive,
                       .fair = std::clamp(fair.log_odds, -13.815509557963773, 13.815509557963773),
                       .posterior = posterior,
                       .variance = fair.variance,
                       .bars = clock.bars});
    timed = timed && !std::isnan(clock.first);
    all = {std::min(all.first, clock.first), std::max(all.last, clock.last), std::max(all.bars, clock.bars)};
  }
  const auto gap = [](const Clock& c) { return (c.last - c.first) / std::max(static_cast<double>(c.bars) - 1, 1.0); };
  for (Member& member : members) {
    const Clock& own = standings[member.place].clock;
    if (!timed) {
      member.idle = static_cast<double>(all.bars - own.bars);
    } else if (own.last < all.last) {
      member.idle = (all.last - own.last) / std::max(gap(own), gap(all));
    }
  }
}

void Event::arrange() {
  std::ranges::sort(members, [](const Member& a, const Member& b) { return sort_key(a) < sort_key(b); });
  const bool exclusive = std::ranges::all_of(members, &Member::exclusive);
  const bool bounded =
      std::ranges::none_of(members, [](const Member& m) { return std::isinf(m.lower) && std::isinf(m.upper); });
  const auto overlap = [](const Member& a, const Member& b) { return a.upper > b.lower; };
  contradicted = exclusive && bounded && std::ranges::adjacent_find(members, overlap) != members.end();
  if (!bounded || contradicted) {
    shape = Shape::field;
    return;
  }

  edges.assign(1, -HUGE_VAL);
  for (const Member& member : members) {
    for (const double bound : {member.lower, member.upper}) {
      if (std::isfinite(bound) && bound != edges.back()) edges.push_back(bound);
    }
  }
  std::ranges::sort(edges);
  edges.erase(std::ranges::unique(edges).begin(), edges.end());
  edges.push_back(HUGE_VAL);
  cdf.assign(edges.size(), 0);
  cdf.back() = 1;
  covered_.assign(edges.size() - 1, static_cast<char>(!exclusive));
  shape = exclusive ? Shape::brackets : Shape::ladder;
  widest_ = 1;
  for (Member& member : members) {
    member.from = static_cast<std::size_t>(std::ranges::lower_bound(edges, member.lower) - edges.begin());
    member.to = static_cast<std::size_t>(std::ranges::lower_bound(edges, member.upper) - edges.begin());
    covered_[member.from] = 1;
    if (exclusive || is_one_sided(member)) continue;
    shape = Shape::mixed;
    widest_ = std::max(widest_, member.to - member.from);
  }
}

// In an ordered ladder each strike is the median of itself and its two neighbours. Its distance from that median is an
// error that the prices prove, however sure the filter was.
void Event::doubt_strays() {
  log_odds_.assign(1, -HUGE_VAL);
  for (const Member& member : members) {
    if (is_one_sided(member)) log_odds_.push_back(member.sign() * member.fair);
  }
  log_odds_.push_back(HUGE_VAL);
  for (std::size_t j = 1; Member& member : members) {
    if (is_one_sided(member)) {
      const auto [low, high] = std::minmax(log_odds_[j - 1], log_odds_[j + 1]);
      const double error = log_odds_[j] - std::clamp(log_odds_[j], low, high);
      member.variance = std::min(member.variance + error * error, kLargestVariance);
      ++j;
    }
    member.noise = member.variance;
  }
}

void Event::cohere(Price price, double shortfall) {
  if (is_exclusive()) balance_book(price, shortfall);
  if (shape == Shape::brackets) cumulate_brackets();
  if (shape == Shape::ladder) order_ladder(price);
  if (shape == Shape::mixed) fit_ranges(price);
}

void Event::read(const FairPriceFilter& siblings, std::span<const Standing> standings) {
  take(standings);
  if (members.empty()) return;
  trial_.clear();
  for (const Member& member : members) trial_.push_back(member.variance);
  const auto middle = trial_.begin() + (std::ssize(trial_) - 1) / 2;
  std::ranges::nth_element(trial_, middle);
  typical_variance_ = *middle;
  for (Member& member : members) {
    // In each idle gap a contract misses news of its own, and news that moves its siblings.
    const double missed = member.idle * (member.variance + typical_variance_);
    member.variance = std::clamp(member.variance + missed, 1e-10, kLargestVariance);
    member.own = member.fair;
    member.probability = sigmoid(member.fair);
    member.kept = 1;
  }
  arrange();
  contradicted = contradicted || prices_contradict_kind();
  if (is_exclusive()) {
    weigh_book(siblings);
  } else {
    doubt_strays();
  }
  cohere(&Member::fair, another);
  if (shape != Shape::field && members.size() > 1) {
    smooth(siblings);
    cohere(&Member::fair, another);
  }
  for (Member& member : members) {
    const double error = kCorrectionError * (member.fair - member.own);
    member.variance = member.kept * (member.variance + error * error);
  }
}

// Under the default model the posterior is the fair price, and without an anchor so is the forecast.
void Event::make_coherent(Price price, Price coherent) {
  if (std::ranges::all_of(members, [&](const Member& m) { return std::abs(m.*price - m.*coherent) < 1e-12; })) {
    for (Member& member : members) member.*price = member.*coherent;
  } else {
    cohere(price, another);
  }
}

}  // namespace pmbip::detail
