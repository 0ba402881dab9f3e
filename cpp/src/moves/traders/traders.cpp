#include "pmbip/traders.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <utility>

#include "moves/traders/circulation.hpp"
#include "moves/traders/judge.hpp"
#include "support/check.hpp"
#include "support/team.hpp"

namespace pmbip {
namespace {

using detail::Fill;
using detail::require;

constexpr double kLargestSize = 1e18;

template <class T>
T value_or(std::span<const T> column, std::size_t row, T otherwise) {
  return column.empty() || std::isnan(column[row]) ? otherwise : column[row];
}

Fill fill_at(const Trades& trades, std::size_t row) {
  return {
      .time = value_or(trades.time, row, static_cast<std::int64_t>(row)),
      .price = trades.price[row],
      .price_after = value_or(trades.price_after, row, trades.price[row]),
      .size = value_or(trades.size, row, 1.0),
      .taker = value_or(trades.taker, row, -1),
      .maker = value_or(trades.maker, row, -1),
      .side = trades.side[row],
  };
}

/// Checks the trades, and returns tables with a row for each account and market.
TraderTables empty_tables(const Trades& trades) {
  const std::size_t n = trades.market.size();
  require(n <= std::numeric_limits<std::int32_t>::max(), n, " trades are past the limit of 2147483647");
  require(trades.price.size() == n && trades.side.size() == n, n, " trades need one price and one side each");
  for (const std::size_t given :
       {trades.taker.size(), trades.maker.size(), trades.time.size(), trades.size.size(), trades.price_after.size()}) {
    require(given == 0 || given == n, "a column of ", n, " trades has ", given, " values");
  }
  std::size_t n_markets = std::max(trades.event.size(), trades.outcome.size());
  std::int64_t last_account = -1;
  for (std::size_t row = 0; row < n; ++row) {
    const Fill fill = fill_at(trades, row);
    for (const double price : {fill.price, fill.price_after}) {
      require(price >= 0 && price <= 1, "trade ", row, " has the price ", price, ", which is not from 0 to 1");
    }
    require(fill.size >= 0 && fill.size <= kLargestSize, "trade ", row, " has the size ", fill.size,
            ", which is not from 0 to ", kLargestSize);
    require(std::abs(fill.side) <= 1, "trade ", row, " has the side ", fill.side, ", which is not 1, -1 or 0");
    require(trades.market[row] >= 0 && fill.taker >= -1 && fill.maker >= -1, "trade ", row,
            " has a negative number for its market or an account");
    n_markets = std::max(n_markets, static_cast<std::size_t>(trades.market[row]) + 1);
    last_account = std::max<std::int64_t>({last_account, fill.taker, fill.maker});
  }
  for (const std::size_t given : {trades.event.size(), trades.outcome.size()}) {
    require(given == 0 || given == n_markets, n_markets, " markets have ", given, " events or outcomes");
  }
  for (const double outcome : trades.outcome) {
    require(outcome == 0 || outcome == 1 || std::isnan(outcome), "outcome must be 0, 1 or NaN, not ", outcome);
  }
  return {std::vector<TraderSummary>(static_cast<std::size_t>(last_account + 1)),
          std::vector<MarketTraders>(n_markets)};
}

/// Finds each market's fills. Trades of no size are left out.
class Tape {
 public:
  Tape(const Trades& trades, std::size_t n_markets)
      : trades_(trades), starts_(n_markets + 1), rows_(trades.market.size()) {
    const auto market = [&](std::size_t row) { return static_cast<std::size_t>(trades.market[row]); };
    for (std::size_t row = 0; row < rows_.size(); ++row) ++starts_[market(row)];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (std::size_t row = rows_.size(); row-- > 0;) rows_[--starts_[market(row)]] = static_cast<std::uint32_t>(row);
  }

  /// In order of time.
  [[nodiscard]] std::vector<Fill> fills(std::size_t market) const {
    std::vector<Fill> fills;
    fills.reserve(starts_[market + 1] - starts_[market]);
    for (std::size_t at = starts_[market]; at < starts_[market + 1]; ++at) {
      if (const Fill fill = fill_at(trades_, rows_[at]); fill.size > 0) fills.push_back(fill);
    }
    if (std::ranges::is_sorted(fills, {}, &Fill::time)) return fills;
    // A list that has the newest first has its ties in that order too.
    if (std::ranges::is_sorted(fills, std::greater{}, &Fill::time)) std::ranges::reverse(fills);
    std::ranges::stable_sort(fills, {}, &Fill::time);
    return fills;
  }

 private:
  Trades trades_;
  std::vector<std::uint32_t> starts_, rows_;
};

double ratio(double part, double whole) { return whole > 0 ? part / whole : NAN; }

/// Adds one market's volume and profit to its accounts, given what a contract of YES is worth.
void add_profits(std::span<const Fill> fills, double value, MarketTraders& market, std::span<TraderSummary> traders) {
  double takers_profit = 0, takers_stake = 0, makers_stake = 0;
  std::vector<std::int32_t> accounts;
  const auto book = [&](std::int32_t account, double size, double profit, bool is_maker) {
    if (account < 0) return;
    accounts.push_back(account);
    TraderSummary& trader = traders[static_cast<std::size_t>(account)];
    ++trader.n_trades;
    trader.volume += size;
    trader.profit += profit;
    trader.maker_volume += is_maker ? size : 0;
    trader.maker_profit += is_maker ? profit : 0;
  };
  for (const Fill& fill : fills) {
    const double profit = fill.side * (value - fill.price) * fill.size;
    book(fill.taker, fill.size, profit, false);
    book(fill.maker, fill.size, -profit, true);
    market.volume += fill.size;
    if (fill.side == 0) continue;
    const double paid = fill.side > 0 ? fill.price : 1 - fill.price;
    takers_profit += profit;
    takers_stake += paid * fill.size;
    makers_stake += (1 - paid) * fill.size;
  }
  std::ranges::sort(accounts);
  market.n_traders = std::ranges::unique(accounts).begin() - accounts.begin();
  market.n_trades = std::ssize(fills);
  market.taker_return = ratio(takers_profit, takers_stake);
  market.maker_return = ratio(-takers_profit, makers_stake);
}

/// Until every market is added, an account's `circular_share` is a volume.
void add_circulation(std::span<const Fill> fills, MarketTraders& market, std::span<TraderSummary> traders) {
  double volume = 0, circular = 0;
  for (const detail::Flow& flow : detail::flows_of(fills)) {
    volume += flow.volume;
    circular += flow.circular;
    if (flow.circular == 0) continue;
    for (const std::int32_t account : {flow.seller, flow.buyer}) {
      TraderSummary& trader = traders[static_cast<std::size_t>(account)];
      trader.circular_share += flow.circular;
      trader.circular_trades += flow.trades * flow.circular / flow.volume;
    }
  }
  market.circular_share = ratio(circular, volume);
}

void share_volume(const Trades& trades, TraderTables& tables) {
  // If no one has a record to learn the types' shares from, they would only repeat the prior.
  const bool is_learnt =
      std::ranges::any_of(tables.traders, [](const auto& trader) { return trader.n_events >= kLeastEventsToFlag; });
  for (std::size_t row = 0; is_learnt && row < trades.taker.size(); ++row) {
    if (trades.taker[row] < 0) continue;
    const TraderSummary& taker = tables.traders[static_cast<std::size_t>(trades.taker[row])];
    MarketTraders& market = tables.markets[static_cast<std::size_t>(trades.market[row])];
    const double size = value_or(trades.size, row, 1.0);
    market.informed_share += size * taker.p_informed;
    market.noise_share += size * taker.p_noise;
    market.adversarial_share += size * taker.p_adversarial;
  }
  for (MarketTraders& market : tables.markets) {
    const double known = market.informed_share + market.noise_share + market.adversarial_share;
    for (double* share : {&market.informed_share, &market.noise_share, &market.adversarial_share}) {
      *share = ratio(*share, known);
    }
  }
}

}  // namespace

TraderTables traders(const Trades& trades, const Execution& execution) {
  TraderTables tables = empty_tables(trades);
  std::vector<std::size_t> markets(tables.markets.size());
  std::iota(markets.begin(), markets.end(), 0);
  if (!trades.event.empty()) std::ranges::stable_sort(markets, {}, [&](std::size_t m) { return trades.event[m]; });

  const Tape tape(trades, markets.size());
  std::vector<detail::Bet> bets;
  bets.reserve(trades.market.size());
  detail::Team team({.threads = 1, .progress = execution.progress});
  team.for_each(markets.size(), 0, [&](std::size_t place) {
    const std::size_t market = markets[place];
    const std::vector<Fill> fills = tape.fills(market);
    const double outcome = value_or<double>(trades.outcome, market, NAN);
    const double value = std::isnan(outcome) && !fills.empty() ? fills.back().price_after : outcome;
    add_profits(fills, value, tables.markets[market], tables.traders);
    add_circulation(fills, tables.markets[market], tables.traders);
    detail::add_bets(fills, static_cast<std::int32_t>(market), outcome, bets);
  });
  for (TraderSummary& trader : tables.traders) trader.circular_share = ratio(trader.circular_share, trader.volume);

  const detail::Records records(std::move(bets), tables.traders.size(), markets.size(), trades.event);
  detail::estimate_edges(records, tables.traders);
  team.check();
  detail::infer_types(records, tables.traders);
  share_volume(trades, tables);
  return tables;
}

}  // namespace pmbip
