// From bars to the filter's readings. Nothing here looks ahead or depends on a parameter that a fit learns.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "data/quotes.hpp"

namespace pmbip::detail {

/// The one rule for whether a bar is a trade: it reports volume, or its price moved. Where volume is unknown, which a
/// negative value stands for, every bar is one.
inline bool is_trade(double volume, bool moved) {
  return (static_cast<int>(std::islessgreater(volume, 0.0)) | static_cast<int>(moved)) != 0;
}

/// One bar as the filter reads it. Its log-odds, less the market's first, are log_odds + log(odds).
template <class T>
struct Reading {
  T odds{}, log_odds{};
  T volume{};   ///< Negative if unknown.
  T elapsed{};  ///< Since the bar that was last read.
  T quoted{};   ///< 1 if a tight quote backs it, 0 if none does.
  T spread{};   ///< The width, in price, over which the reading itself is uncertain.
  T fresh{};    ///< The probability that it is new even if it has not moved. At 0 and with no move, nothing changes.
  /// The odds of the bid over the reading's, and the reading's over those of the ask. 0 stands for no bound.
  T bid_ratio{}, ask_ratio{};
};

inline bool has_quotes(const History& history) { return !history.bid.empty() || !history.ask.empty(); }

/// What must be remembered to turn a market's next bar into a reading.
struct BarReader {
  double bars = 0;  ///< Taken so far.
  double first_log_odds = 0;
  double per_first_odds = 1;
  double odds = 1, log_odds = 0;  ///< Of the last reading, as in Reading.
  double first_time = kUnknown;
  double time = kUnknown;  ///< The latest that was known.
  double idle_time = 0;    ///< Since the last reading; in bars where times are unknown.
  double idle_bars = 0;
  double bars_since_trade = 0;
  double still_bars = 0;    ///< Since the last trade, move or change of the quote.
  double price = kUnknown;  ///< The last print. It and the next three are kept only where there are quotes.
  QuoteWatch watch;
  double bid = 0, ask = 1;  ///< In force.

  /// Takes a market's first bar.
  Reading<float> start(const FairPriceFilter& venue, const History& history) {
    price = history.price_at(0);
    const Quote quote = watch.last = Quote::at(history, 0);
    bid = quote.bid;
    ask = quote.ask;
    const QuotedPrice first = combine(venue, price, quote, 0);
    first_log_odds = has_quotes(history) ? price_to_log_odds(first.price) : history.log_odds_at(0);
    per_first_odds = std::exp(-std::clamp(first_log_odds, -30.0, 30.0));
    first_time = time = history.time.empty() ? kUnknown : history.time[0];
    bars = 1;
    return {1, 0, -1, 0, static_cast<float>(first.tightness), static_cast<float>(first.spread), 1};
  }

  /// Reads bars from `bar` on, until `end` or until `room` of them have been readings. Calls
  /// write(count so far, bar, reading) for every bar, so one that is no reading is overwritten by the next. That
  /// avoids a branch which real markets make unpredictable. Returns the count.
  template <class Write>
  std::size_t read(const FairPriceFilter& venue, const History& history, std::size_t& bar, std::size_t end,
                   std::size_t room, const Write& write) {
    return has_quotes(history) ? read_bars<true>(venue, history, bar, end, room, write)
                               : read_bars<false>(venue, history, bar, end, room, write);
  }

  /// Takes one bar, and drops its reading.
  void skip(const FairPriceFilter& venue, const History& history, std::size_t& bar) {
    read(venue, history, bar, bar + 1, 1, [](auto&&...) {});
  }

 private:
  template <bool Quoted, class Write>
  std::size_t read_bars(const FairPriceFilter& venue, const History& history, std::size_t& bar, std::size_t end,
                        std::size_t room, const Write& write) {
    const bool priced = history.log_odds.empty();
    // The columns are held here, where no write can be taken to change them.
    const double* const levels = priced ? history.price.data() : history.log_odds.data();
    const double* const volumes = history.volume.empty() ? nullptr : history.volume.data();
    const double* const times = history.time.empty() ? nullptr : history.time.data();
    const std::size_t unlisted = history.bars() - history.volume.size();  // A first bar may come without a volume.
    // Many markets take turns, which is more streams than the processor follows by itself.
    for (const auto column : {history.price, history.volume, history.time, history.bid, history.ask}) {
      for (const std::size_t ahead : {bar + room, bar + room + 8}) {
        if (ahead < column.size()) __builtin_prefetch(&column[ahead]);
      }
    }
    BarReader now = *this;
    auto last_odds = static_cast<float>(odds);
    auto last_log_odds = static_cast<float>(log_odds);
    auto idle = static_cast<std::int64_t>(idle_bars);
    auto still = static_cast<std::int64_t>(still_bars);
    auto untraded = static_cast<std::int64_t>(bars_since_trade);
    std::size_t count = 0;
    std::size_t at = bar;
    for (; at < end && count < room; ++at) {
      const double volume = volumes == nullptr ? -1 : volumes[at - unlisted];
      const double stamp = times == nullptr ? kUnknown : times[at];
      const double elapsed = now.idle_time + (stamp >= now.time ? stamp - now.time : 1);
      const std::int64_t traded = is_trade(volume, false) ? 1 : 0;
      now.time = std::isnan(stamp) ? now.time : stamp;
      untraded = (untraded + 1) & (traded - 1);

      QuotedPrice seen{levels[at]};
      Quote quote;
      double change = 0;
      if constexpr (Quoted) {
        const double print = priced ? levels[at] : sigmoid(levels[at]);
        const Quote given = Quote::at(history, at);
        change = now.watch.last.distance_to(given) + std::abs(print - now.price);
        quote = now.watch.in_force(given, print, volume > 0 || print != now.price);
        seen = combine(venue, print, quote, static_cast<double>(untraded));
        now.price = print;
      }
      const double level = within(seen.price, kPriceBound, 1 - kPriceBound);
      const double level_odds = level / (1 - level);
      const bool by_price = priced || Quoted;
      const auto new_odds = static_cast<float>(by_price ? level_odds * now.per_first_odds : 1);
      const auto new_log_odds = static_cast<float>(by_price ? 0 : levels[at] - now.first_log_odds);
      const double fresh = Quoted ? smaller(static_cast<double>(traded) * seen.is_print + 2 * seen.tightness, 1.0)
                                  : static_cast<double>(traded);
      write(count, at,
            Reading<float>{
                new_odds, new_log_odds, static_cast<float>(volume), static_cast<float>(elapsed),
                static_cast<float>(seen.tightness), static_cast<float>(seen.spread), static_cast<float>(fresh),
                Quoted ? static_cast<float>(smaller(quote.bid * (1 - level) / ((1 - quote.bid) * level), 1.0)) : 0,
                Quoted ? static_cast<float>(smaller((1 - quote.ask) * level / (quote.ask * (1 - level)), 1.0)) : 0});

      const double tightened = larger(quote.bid - now.bid, now.ask - quote.ask);
      now.bid = quote.bid;
      now.ask = quote.ask;
      const std::int64_t is_reading = static_cast<std::int64_t>(Quoted ? larger(fresh, tightened) > 0 : traded != 0) |
                                      static_cast<std::int64_t>(std::islessgreater(new_odds, last_odds)) |
                                      static_cast<std::int64_t>(std::islessgreater(new_log_odds, last_log_odds));
      count += static_cast<std::size_t>(is_reading);
      last_odds = new_odds;
      last_log_odds = new_log_odds;
      now.idle_time = std::bit_cast<double>(std::bit_cast<std::int64_t>(elapsed) & (is_reading - 1));
      idle = (idle + 1) & (is_reading - 1);
      still = Quoted ? (still + 1) & ((traded | static_cast<std::int64_t>(change > 0)) - 1) : idle;
    }
    now.odds = last_odds;
    now.log_odds = last_log_odds;
    now.idle_bars = static_cast<double>(idle);
    now.still_bars = static_cast<double>(still);
    now.bars_since_trade = static_cast<double>(untraded);
    now.bars += static_cast<double>(at - bar);
    *this = now;
    bar = at;
    return count;
  }
};

/// At every bar of each history, QuoteWatch's count of the trades that have gone through its quote.
std::vector<double> quote_passes(std::span<const History> histories);

}  // namespace pmbip::detail
