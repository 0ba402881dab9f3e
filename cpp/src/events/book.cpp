// Exclusive contracts: whether they are all there, and the shift that makes them sum to one.
#include <algorithm>
#include <cmath>

#include "events/event.hpp"
#include "events/floors.hpp"
#include "simd/number.hpp"

namespace pmbip::detail {
namespace {

/// A shortfall is noise up to kLeastSlack plus kSlackErrors standard errors of the total, and never past kMostSlack.
constexpr double kLeastSlack = 0.03;
constexpr double kSlackErrors = 1.5;
constexpr double kMostSlack = 0.1;
/// Prices near the lowest tick share one error, which adds up over a field of long shots.
constexpr double kLongShot = 0.01;
/// At least this part of what the brackets at the floor keep is shared among them all, however far out they lie.
constexpr double kLeastShared = 0.1;

/// 1 at a price of kLongShot, and next to nothing for a contender.
double long_shot_loading(double price) { return square(2 * kLongShot / (price + kLongShot)); }
double price_variance(const Member& m) {
  return (m.variance + m.unseen) * square(m.probability * (1 - m.probability)) + 1e-30;
}

}  // namespace

// A price at the floor means "at most this". Many brackets there overfill the book through no fault of the others, so
// they give up the excess first. Each keeps what the event's smooth law gives it, and they share the rest. Together
// they keep a few ticks, as one of them may still pay.
void Event::discount_floors() {
  double floors = 0;
  double others = 0;
  for (const Member& member : members) (is_bounded_by_floor(member) ? floors : others) += member.probability;
  const double kept = std::max(1 - others, kTicks);
  if (kept >= floors) return;
  const std::vector<double> fitted = floor_masses(*this);
  const auto least = [&](const Member& member) {
    return fitted.empty() ? 0 : std::min(fitted[member.from], member.probability);
  };
  double needed = 0;
  for (const Member& member : members) needed += is_bounded_by_floor(member) ? least(member) : 0;
  const double shared = std::max(kept - needed, kLeastShared * kept);
  for (Member& member : members) {
    if (!is_bounded_by_floor(member)) continue;
    member.probability = std::lerp(least(member), member.probability, shared / std::max(floors - needed, shared));
    member.fair = logit(member.probability);
  }
}

// Sets `another`. Returns the shift in log-odds that the lagging contracts would need to mend the total by themselves.
double Event::close_book() {
  double total = 0;
  double variance = 0;
  double lagging_total = 0;
  double recent_total = 0;
  double lagging_room = 0;
  double first_total = 0;
  double first_of_withdrawn = 0;
  double withdrawn_total = 0;
  for (const Member& member : members) {
    const double lags = member.is_settled ? 0 : std::min(2 * member.missed, 1.0);
    total += member.probability;
    variance += price_variance(member);
    lagging_total += lags * member.probability;
    recent_total += lags * member.probability * (1 - member.missed);
    lagging_room += lags * 4 * member.probability * (1 - member.probability);
    (member.is_settled ? first_of_withdrawn : first_total) += sigmoid(member.belief.first);
    withdrawn_total += member.is_settled ? square(1 - member.missed) * member.belief.price() : 0;
  }
  // The first prices show how much of the field the contracts cover. What they have lost of that is still theirs if it
  // was a withdrawn contract's and they have not traded since, or as far as contenders lag that may have gained it.
  const double lost = std::max(first_total / std::max(1 - first_of_withdrawn, first_total) - total, 0.0);
  const double shortfall = 1 - total - std::min(withdrawn_total + lagging_room * lost, lost);
  if (members.size() == 1) {
    closure_ = 0;
  } else if (is_complete()) {
    closure_ = 1;
  } else if (shape == Shape::brackets && !has_points_) {
    closure_ = total >= 1 ? 1 : 0;
  } else {
    // Firm thresholding (Gao and Bruce 1997): a shortfall within the slack is removed, one of twice the slack is kept
    // whole, and the answer is continuous between.
    const double slack = std::min(kLeastSlack + kSlackErrors * std::sqrt(variance), kMostSlack);
    closure_ = std::clamp(2 - shortfall / slack, 0.0, 1.0);
  }
  another = closure_ == 1 ? 0 : (1 - closure_) * shortfall;
  const auto log_odds = [](double mass) { return logit(within(mass, 0.002, 0.998)); };
  // An overround that the first prices already had is no news, unless the contracts that lag have long stopped trading.
  const double overround = std::max(std::min(first_total, total) - (1 - another), 0.0);
  const double usual_total = 1 - another + overround * std::min(2 * recent_total / (lagging_total + 1e-300), 1.0);
  return log_odds(lagging_total + (usual_total - total)) - log_odds(lagging_total);
}

void Event::weigh_book(const FairPriceFilter& venue) {
  double variance = 0;
  double long_shots = 0;
  for (const Member& member : members) {
    variance += price_variance(member);
    long_shots += long_shot_loading(member.probability) * member.probability / kLongShot;
  }
  for (Member& member : members) {
    const double shared =
        venue.common_noise + venue.long_shot_noise * long_shots * long_shot_loading(member.probability);
    member.noise += member.open * shared;
    member.kept = 1 - closure_ * price_variance(member) / variance;
  }
}

// The shortfall takes part as one more contract. So coherent prices stay as they are, and a forecast that differs from
// the fair prices may also differ on whether any contract pays.
void Event::balance_book(Price price, double shortfall) {
  if (members.size() == 1) {
    members[0].probability = sigmoid(members[0].*price);
    return;
  }
  shifted_.clear();
  double noise = 0;
  const double below_a_tick = std::log(10 * static_cast<double>(members.size()));
  for (const Member& member : members) {
    const auto [least, most] = member.bounds(price);
    // The others' prices are known to about a tick, so their total cannot prove a contract to be worth far less.
    const double floor = std::min(member.*price, logit(kLongShot)) - below_a_tick;
    shifted_.push_back({member.*price, member.noise, std::max(least, std::min(floor, most)), most});
    noise += member.noise;
  }
  const bool is_free = price != &Member::fair && shortfall > 0;
  if (is_free) shifted_.push_back({logit(std::min(shortfall, 1 - 1e-15)), noise / static_cast<double>(members.size())});
  shift_to_total(shifted_, is_free ? 1 : std::max(1 - shortfall, 1e-15));
  for (std::size_t i = 0; Member& member : members) {
    member.*price = shifted_[i].log_odds;
    member.probability = shifted_[i++].probability;
  }
}

// Cells that no contract covers share what is left, in proportion to their neighbours.
void Event::cumulate_brackets() {
  const std::size_t cells = covered_.size();
  trial_.assign(cells + 2, 0);  // Cell j is at j + 1.
  double left = 1;
  for (const Member& member : members) left -= trial_[member.to] = member.probability;
  const auto share = [&](std::size_t j) { return covered_[j] != 0 ? 0 : trial_[j] + trial_[j + 2] + 1e-300; };
  double shares = 0;
  for (std::size_t j = 0; j < cells; ++j) shares += share(j);
  for (std::size_t j = 0; j + 1 < cells; ++j) {
    cdf[j + 1] = std::min(cdf[j] + (covered_[j] != 0 ? trial_[j + 1] : std::max(left, 0.0) * share(j) / shares), 1.0);
  }
}

}  // namespace pmbip::detail
