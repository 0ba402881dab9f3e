// The steps of reading an event: tell news from stray prints, make the fair prices coherent, smooth the distribution,
// and make it coherent again.
#include "events/event.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "simd/number.hpp"

namespace pmbip::detail {
namespace {

auto sort_key(const Member& m) {
  return std::tuple(std::isinf(m.lower) ? m.upper : m.lower, m.lower, m.upper, m.fair, m.belief.variance, m.lag,
                    m.belief.residual, m.posterior);
}

}  // namespace

void Event::arrange() {
  std::ranges::sort(members, [](const Member& a, const Member& b) { return sort_key(a) < sort_key(b); });
  strikes_.clear();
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
    if (is_one_sided(member)) strikes_.push_back(&member);
    if (exclusive || is_one_sided(member)) continue;
    shape = Shape::mixed;
    widest_ = std::max(widest_, member.to - member.from);
  }
}

void Event::cohere(Price price, double shortfall) {
  if (is_exclusive()) balance_book(price, shortfall);
  if (shape == Shape::brackets) cumulate_brackets();
  if (shape == Shape::ladder) order_ladder(price);
  if (shape == Shape::mixed) fit_ranges(price);
}

void Event::read(const FairPriceFilter& venue, std::span<const Standing> standings) {
  take(standings);
  if (members.empty()) return;
  arrange();
  for (Member& member : members) member.probability = sigmoid(member.fair);
  confirm_news(venue);
  contradicted = contradicted || prices_contradict_kind();
  if (shape == Shape::brackets) discount_floors();
  if (is_exclusive()) {
    allow_for_news(venue, close_book());
    weigh_book(venue);
  } else {
    doubt_disorder(venue);
    allow_for_news(venue, 0);
  }
  cohere(&Member::fair, another);
  if (shape != Shape::field && members.size() > 2) {
    smooth(venue);
    cohere(&Member::fair, another);
  }
  for (Member& member : members) {
    const double own = std::max(member.variance + member.unseen, member.belief.variance);
    const double error = venue.correction_error * (member.fair - member.start);
    member.variance = member.is_settled ? 0 : (1 - venue.sibling_share * (1 - member.kept)) * own + square(error);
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
