#include "moves/traders/bets.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <limits>
#include <numeric>
#include <unordered_map>
#include <utility>

namespace pmbip::detail {
namespace {

/// The later price is the median over these orders after one's own.
constexpr std::size_t kFirstLater = 5, kLastLater = 14;
/// The edges of the classes of the price paid.
constexpr std::array kLevels{0.01, 0.03, 0.1, 0.3, 0.5, 0.7, 0.9, 0.97, 0.99};
/// A market's usual move is taken to be at least this, in units of `volatility`. It is a tenth of a cent at 50 cents.
constexpr double kLeastUsualMove = 0.002;
/// The spread is estimated for this many orders at a time, from them and as many on each side.
constexpr std::size_t kSpreadBlock = 16;
/// Prices this close are equal. The test of signs has no scale of its own, so it must not see errors of rounding.
constexpr double kRounding = 1e-9;
constexpr float kNone = std::numeric_limits<float>::quiet_NaN();

/// Consecutive fills of one taker on one side. Those of an unknown taker must also share their time.
struct Order {
  double cost, size, price_after;
  std::int32_t taker;
  int side;
  bool is_with_self;
  bool is_first = true;  ///< Of its taker in this market.
  std::size_t end = 0;   ///< The last order before its taker's next one, or the market's last.
};

std::vector<Order> orders_of(std::span<const Fill> fills) {
  std::vector<Order> orders;
  orders.reserve(fills.size());
  for (std::size_t i = 0; i < fills.size(); ++i) {
    const Fill& fill = fills[i];
    const bool continues = i > 0 && fill.taker == fills[i - 1].taker && fill.side == fills[i - 1].side &&
                           (fill.taker >= 0 || fill.time == fills[i - 1].time);
    if (!continues) orders.push_back({0, 0, 0, fill.taker, fill.side, fill.taker >= 0});
    Order& order = orders.back();
    order.cost += fill.price * fill.size;
    order.size += fill.size;
    order.price_after = fill.price_after;
    order.is_with_self = order.is_with_self && fill.maker == fill.taker;
  }
  std::unordered_map<std::int32_t, std::size_t> latest;
  for (std::size_t i = 0; i < orders.size(); ++i) {
    orders[i].end = orders.size() - 1;
    if (orders[i].taker < 0) continue;
    const auto [entry, is_new] = latest.try_emplace(orders[i].taker, i);
    if (!is_new) orders[entry->second].end = i - 1;
    orders[i].is_first = is_new;
    entry->second = i;
  }
  return orders;
}

/// Moves shrink toward 0 and 1, about as this does.
double volatility(double price) { return std::sqrt(std::max(price * (1 - price), 0.005)); }

double median(std::span<double> values) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return std::midpoint(values[(values.size() - 1) / 2], values[values.size() / 2]);
}

/// The mid that each order left. An order moves the price its way by its impact, and by the spread too if the order
/// before it was on the other side (Glosten and Harris 1988). So the spread is a difference of two local medians, which
/// is exact while prices only bounce between two ticks.
std::vector<double> mids_of(std::span<const Order> orders) {
  std::vector<double> mids, after_same, after_other;
  for (std::size_t start = 0; start < orders.size(); start += kSpreadBlock) {
    after_same.clear();
    after_other.clear();
    const std::size_t end = std::min(start + 2 * kSpreadBlock, orders.size());
    for (std::size_t i = std::max(start, kSpreadBlock) - kSpreadBlock + 1; i < end; ++i) {
      const Order &order = orders[i], &before = orders[i - 1];
      if (order.side == 0 || before.side == 0) continue;
      (order.side == before.side ? after_same : after_other)
          .push_back(order.side * (order.price_after - before.price_after));
    }
    const double spread = std::max(median(after_other) - median(after_same), 0.0);
    for (const Order& order : orders.subspan(start, std::min(kSpreadBlock, orders.size() - start))) {
      mids.push_back(std::clamp(order.price_after - order.side * spread / 2, 0.0, 1.0));
    }
  }
  return mids;
}

/// The median of the later prices, on a path that stands still after `end`.
double later_price(std::span<const double> prices, std::size_t order, std::size_t end) {
  std::array<double, kLastLater - kFirstLater + 1> window{};
  for (std::size_t k = 0; k < window.size(); ++k) window[k] = prices[std::min(order + kFirstLater + k, end)];
  return median(window);
}

}  // namespace

void add_bets(std::span<const Fill> fills, std::int32_t market, double outcome, std::vector<Bet>& bets) {
  const std::vector<Order> orders = orders_of(fills);
  const std::vector<double> mids = mids_of(orders);
  std::vector<double> prices;
  double usual_log_size = 0;
  for (const Order& order : orders) {
    prices.push_back(order.price_after);
    usual_log_size += std::log(order.size) / static_cast<double>(orders.size());
  }

  const std::size_t first = bets.size();
  double total_move = 0, moves = 0;
  for (std::size_t i = 0; i < orders.size(); ++i) {
    const Order& order = orders[i];
    if (order.side == 0 || order.is_with_self) continue;
    const double price = order.cost / order.size, paid = order.side > 0 ? price : 1 - price;
    const double markout = order.side * (later_price(prices, i, orders.size() - 1) - price);
    // It starts where the order left the mid and stops before the taker's next order, so it holds none of the taker's
    // own impact, and one taker's windows never overlap.
    const double move = later_price(mids, i, order.end) - mids[i];
    const double follow = std::abs(move) < kRounding ? 0 : order.side * move / volatility(mids[i]);
    const double result = 2 * order.side * (outcome - mids[std::min(i + kLastLater, order.end)]);
    bets.push_back({
        .taker = order.taker,
        .market = market,
        .markout = i + 1 < orders.size() ? static_cast<float>(markout) : kNone,
        .follow = order.end > i ? static_cast<float>(follow) : kNone,
        .result = order.is_first ? static_cast<float>(result) : kNone,
        .level = static_cast<std::uint8_t>(std::ranges::upper_bound(kLevels, paid + kRounding) - kLevels.begin()),
        .size = static_cast<std::uint8_t>(std::clamp(std::log(order.size) - usual_log_size + 3.5, 0.0, 10.0)),
        .is_yes = static_cast<std::uint8_t>(order.side > 0),
        .activity = 0,
    });
    total_move += std::abs(follow);
    moves += order.end > i ? 1 : 0;
  }
  // A bounded score keeps one jump from outweighing the rest of a taker's record.
  const auto usual_move = static_cast<float>(std::max(total_move / std::max(moves, 1.0), kLeastUsualMove));
  for (Bet& bet : std::span(bets).subspan(first)) bet.follow = std::tanh(bet.follow / usual_move);
}

Records::Records(std::vector<Bet> bets, std::size_t n_traders, std::size_t n_markets,
                 std::span<const std::int64_t> events)
    : bets_(std::move(bets)), starts_(n_traders + 2), n_markets_(n_markets), events_(events) {
  // A counting sort, with the unknown takers first. The bets of taker t run from starts_[t + 1] to starts_[t + 2].
  const auto place = [](const Bet& bet) { return static_cast<std::size_t>(std::int64_t{bet.taker} + 1); };
  for (const Bet& bet : bets_) ++starts_[place(bet)];
  for (Bet& bet : bets_) {
    if (bet.taker >= 0) bet.activity = static_cast<std::uint8_t>((std::bit_width(starts_[place(bet)]) + 1) / 2);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  std::vector<std::uint32_t> targets(bets_.size());
  for (std::size_t i = bets_.size(); i-- > 0;) targets[i] = static_cast<std::uint32_t>(--starts_[place(bets_[i])]);
  // The bets move in place, since a copy would double the memory.
  for (std::size_t i = 0; i < bets_.size(); ++i) {
    while (targets[i] != i) {
      std::swap(bets_[i], bets_[targets[i]]);
      std::swap(targets[i], targets[targets[i]]);
    }
  }
}

std::vector<Position> Records::positions(std::size_t trader) const {
  const auto event = [&](std::size_t bet) {
    return events_.empty() ? bets_[bet].market : events_[static_cast<std::size_t>(bets_[bet].market)];
  };
  std::vector<Position> found;
  for (std::size_t start = starts_[trader + 1], end = start; start < starts_[trader + 2]; start = end) {
    while (end < starts_[trader + 2] && event(end) == event(start)) ++end;
    found.push_back(bets().subspan(start, end - start));
  }
  return found;
}

}  // namespace pmbip::detail
