// News moves all of an event's contracts, whereas a stray print is one contract's own.
#include <algorithm>
#include <cmath>

#include "events/event.hpp"
#include "simd/number.hpp"

namespace pmbip::detail {
namespace {

/// Beyond this variance of its log-odds, a price says nothing.
constexpr double kLargestVariance = 100;
constexpr double kLeastVariance = 1e-10;
/// After this many bars without one of its own, a contract is as likely as not to be off the venue.
constexpr double kAbsentBars = 5;

double residual_price(const Member& member) {
  return member.is_settled ? 0 : sigmoid(member.fair + member.belief.residual) - member.probability;
}

}  // namespace

// Each filter has believed only part of its contract's last reading. If the siblings hold back a move that fits this
// one, the two are news: exclusive contracts move against each other, and neighbouring strikes together.
void Event::confirm_news(const FairPriceFilter& venue) {
  trial_.clear();
  double book = 0;
  for (const Member& member : members) book += trial_.emplace_back(member.exclusive ? residual_price(member) : 0);
  // The share of each member's residual that its siblings match.
  for (double& residual : trial_) residual = residual == 0 ? 0 : (residual - book) / residual;
  for (std::size_t j = 1; j < strikes_.size() && !is_exclusive(); ++j) {
    for (const auto& [one, other] :
         {std::pair(strikes_[j - 1], strikes_[j]), std::pair(strikes_[j], strikes_[j - 1])}) {
      if (one->belief.residual == 0 || other->is_settled) continue;
      double& matched = trial_[one - members.data()];
      matched = std::max(matched, one->sign() * other->sign() * other->belief.residual / one->belief.residual);
    }
  }

  for (std::size_t i = 0; Member& member : members) {
    const Belief& own = member.belief;
    const double ordinary = std::max(own.variance - own.doubt, kLeastVariance);
    // Ordinary noise often matches by chance, so only a move that may have been a jump can be confirmed.
    const double stands_out = own.doubt / (own.doubt + venue.news_threshold * ordinary);
    const double believed = member.is_settled ? 0 : within(trial_[i] / venue.news_share, 0, 1) * stands_out;
    ++i;
    member.variance =
        ordinary + square(1 - believed) * (venue.residual_noise * square(own.residual) + venue.doubt_noise * own.doubt);
    member.missed = member.lag / (member.lag + venue.lag_scale);
    if (believed > 0) {
      member.probability = within(member.probability + believed * residual_price(member), kPriceBound, 1 - kPriceBound);
      member.fair = price_to_log_odds(member.probability);
    }
    member.start = member.fair;
  }
}

// In an ordered ladder each strike is the median of itself and its two neighbours. Its distance from that median is an
// error that the prices prove, however sure the filter was, unless the neighbour is the one that is out of date. A
// strike that lags is also in doubt by as far as a fresher one has passed it.
void Event::doubt_disorder(const FairPriceFilter& venue) {
  const auto value = [](const Member* strike) { return strike->sign() * strike->fair; };
  for (std::size_t j = 0; j < strikes_.size(); ++j) {
    Member& strike = *strikes_[j];
    const double before = j > 0 ? value(strikes_[j - 1]) : -HUGE_VAL;
    const double after = j + 1 < strikes_.size() ? value(strikes_[j + 1]) : HUGE_VAL;
    const double median = std::clamp(value(&strike), std::min(before, after), std::max(before, after));
    if (median == value(&strike)) continue;
    const double excused = std::max(strikes_[median == before ? j - 1 : j + 1]->missed - strike.missed, 0.0);
    strike.unseen = venue.order_noise * square((value(&strike) - median) * square(1 - excused));
  }
  const auto doubt_the_passed = [&](auto strike, const auto& end, double direction) {
    const auto passing = [&](const Member* fresh) {
      return direction * (value(fresh) - value(*strike)) * (1 - fresh->missed);
    };
    double passed = 0;
    if (strike == end) return;
    for (const Member* farthest = *strike++; strike != end; ++strike) {
      if (passing(strike[-1]) > passing(farthest)) farthest = strike[-1];
      // Those that were passed have missed the same news, so together they should count little more than one does.
      passed = passing(farthest) > 0 ? passed + 1 : 0;
      (*strike)->unseen += venue.ladder_noise * passed * (*strike)->missed * square(passing(farthest));
    }
  };
  doubt_the_passed(strikes_.begin(), strikes_.end(), 1);
  doubt_the_passed(strikes_.rbegin(), strikes_.rend(), -1);
}

// A contract that lags has missed the ordinary news of each bar, its siblings' latest moves, and whatever makes the
// prices disagree. One that has just traded has missed nothing, so it gives way far less.
void Event::allow_for_news(const FairPriceFilter& venue, double needed_shift) {
  double latest_news = 0;
  trial_.clear();
  for (const Member& member : members) {
    latest_news = std::max(latest_news, square(1 - member.missed) * member.belief.latest_news);
    trial_.push_back(member.variance);
  }
  const auto middle = trial_.begin() + (std::ssize(trial_) - 1) / 2;
  std::ranges::nth_element(trial_, middle);
  typical_variance_ = *middle;
  for (Member& member : members) {
    const double unseen = venue.idle_noise * member.lag * (member.variance + typical_variance_) +
                          member.missed * venue.news_noise * latest_news;
    // Bars that stop near 0 or 1 have most likely stopped because the contract was settled.
    const double listed = 1 / (1 + square(square(member.absent / kAbsentBars)));
    const double level = 4 * member.probability * (1 - member.probability);
    member.open = member.is_settled ? 0 : listed + (1 - listed) * square(level);
    // Prices that cannot all be right also put that in doubt. A book that falls short does not, as others can fill it.
    const double disproved =
        (needed_shift < 0 ? 1 : member.open) * member.missed * venue.book_noise * square(needed_shift);
    member.variance = std::max(member.open * member.variance, kLeastVariance);
    member.unseen =
        member.is_settled ? 0 : std::min(member.unseen + member.open * unseen + disproved, kLargestVariance);
    member.noise = member.variance + member.unseen;
  }
}

}  // namespace pmbip::detail
