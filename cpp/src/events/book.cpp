// Exclusive contracts: whether they are all there, and the shift that makes them sum to one.
#include <algorithm>
#include <cmath>

#include "events/event.hpp"
#include "events/shift.hpp"

namespace pmbip::detail {
namespace {

/// A shortfall is noise up to kLeastSlack plus kSlackErrors standard errors of the total, and never past kMostSlack.
constexpr double kLeastSlack = 0.03;
constexpr double kSlackErrors = 1.5;
constexpr double kMostSlack = 0.1;
/// Prices near the lowest tick share one error, of this variance, which adds up over a field of long shots.
constexpr double kLongShot = 0.01;
constexpr double kLongShotVariance = 0.03;

double square(double x) { return x * x; }
/// 1 at a price of kLongShot, and next to nothing for a contender.
double long_shot_loading(double price) { return square(2 * kLongShot / (price + kLongShot)); }
double price_variance(const Member& m) { return m.variance * square(m.probability * (1 - m.probability)) + 1e-30; }

}  // namespace

void Event::weigh_book(const FairPriceFilter& siblings) {
  double total = 0;
  double variance = 0;
  double long_shots = 0;
  for (const Member& member : members) {
    total += member.probability;
    variance += price_variance(member);
    long_shots += long_shot_loading(member.probability) * member.probability / kLongShot;
  }
  if (members.size() == 1) {
    closure_ = 0;
  } else if (shape == Shape::brackets) {
    closure_ = total >= 1 || std::ranges::count(covered_, 0) == 0 ? 1 : 0;
  } else {
    // Firm thresholding (Gao and Bruce 1997): a shortfall within the slack is removed, one of twice the slack is kept
    // whole, and the answer is continuous between.
    const double slack = std::min(kLeastSlack + kSlackErrors * std::sqrt(variance), kMostSlack);
    closure_ = std::clamp(2 - (1 - total) / slack, 0.0, 1.0);
  }
  another = closure_ == 1 ? 0 : (1 - closure_) * (1 - total);
  for (Member& member : members) {
    member.noise = member.variance + siblings.common_noise +
                   kLongShotVariance * long_shots * long_shot_loading(member.probability);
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
  log_odds_.clear();
  weights_.clear();
  double noise = 0;
  for (const Member& member : members) {
    log_odds_.push_back(member.*price);
    weights_.push_back(member.noise);
    noise += member.noise;
  }
  const bool is_free = price != &Member::fair && shortfall > 0;
  if (is_free) {
    log_odds_.push_back(logit(std::min(shortfall, 1 - 1e-15)));
    weights_.push_back(noise / static_cast<double>(members.size()));
  }
  trial_.resize(log_odds_.size());
  shift_to_total(log_odds_, weights_, is_free ? 1 : std::max(1 - shortfall, 1e-15), trial_);
  for (std::size_t i = 0; Member& member : members) {
    member.*price = log_odds_[i];
    member.probability = trial_[i++];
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
