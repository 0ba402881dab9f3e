// From bars to the filter's readings. Nothing here looks ahead or depends on a parameter that a fit learns.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "data/quotes.hpp"
#include "simd/lanes.hpp"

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

/// The readings among consecutive bars of one market.
struct ReadingBlock {
  static constexpr std::size_t kBars = 64;
  static constexpr std::size_t kMembers = RecordLanes<Reading>::kMembers;

  std::size_t first, end;                                  ///< Its bars.
  std::size_t count;                                       ///< Its readings.
  std::array<std::uint8_t, kBars> places;                  ///< Of the readings among the bars.
  std::array<std::array<float, kBars>, kMembers> members;  ///< Of every bar, as if it were a reading.

  [[nodiscard]] std::size_t bar(std::size_t reading) const { return first + places[reading]; }
  [[nodiscard]] Reading<float> operator[](std::size_t reading) const {
    return make_record<Reading, float>([&](std::size_t i) { return members[i][places[reading]]; });
  }
};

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
    const auto value = [](std::span<const double> column) { return column.empty() ? kUnknown : column[0]; };
    const Quote quote = watch.last =
        Quote::of(value(history.bid), value(history.ask), value(history.bid_size), value(history.ask_size));
    bid = quote.bid;
    ask = quote.ask;
    const QuotedPrice first = combine(venue, price, quote, 0);
    first_log_odds = has_quotes(history) ? price_to_log_odds(first.price) : history.log_odds_at(0);
    per_first_odds = std::exp(-std::clamp(first_log_odds, -30.0, 30.0));
    first_time = time = history.time.empty() ? kUnknown : history.time[0];
    bars = 1;
    return {1, 0, -1, 0, static_cast<float>(first.tightness), static_cast<float>(first.spread), 1};
  }

  /// Takes up to `Size` bars, from `first` on. There must be one.
  template <std::size_t Size>
  void read(const FairPriceFilter& venue, const History& history, std::size_t first, ReadingBlock& block);

  /// Takes one bar, and drops its reading.
  void skip(const FairPriceFilter& venue, const History& history, std::size_t& bar) {
    ReadingBlock block;
    read<1>(venue, history, bar++, block);
  }
};

/// The work of BarReader::read. It is cut into loops over the bars, of which all but two are vectorised. Branches would
/// be slow here, as real markets make them unpredictable.
template <std::size_t Size>
class BlockReader {
 public:
  BlockReader(const History& history, std::size_t first, BarReader& reader, ReadingBlock& block)
      : history_(history),
        first_(first),
        count_(std::clamp<std::size_t>(history.bars() - first, 1, Size)),
        now_(reader),
        block_(block) {}

  void read(const FairPriceFilter& venue) {
    read_volumes();
    has_quotes(history_) ? read_quotes(venue) : read_prints();
    read_times();
    now_.bars_since_trade = bars_since(traded_, now_.bars_since_trade);
    now_.bars += static_cast<double>(count_);
  }

 private:
  enum Member : unsigned char { kOdds, kLogOdds, kVolume, kElapsed, kQuoted, kSpread, kFresh, kBidRatio, kAskRatio };
  using Values = std::array<double, Size>;
  /// The value before the block, and then that of each bar.
  template <class T>
  using Series = std::array<T, Size + 1>;

  static constexpr Values filled(double value) {
    Values values;
    values.fill(value);
    return values;
  }
  static constexpr Values kMissing = filled(kUnknown), kNoVolumes = filled(-1);

  /// The block's part of a column. A first bar may come without a volume, so columns are aligned at their ends.
  [[nodiscard]] const double* part(std::span<const double> column, const Values& otherwise = kMissing) const {
    return column.empty() ? otherwise.data() : &column[column.size() + first_ - history_.bars()];
  }

  /// The bars since the last one whose flag is set, given that count before the block.
  [[nodiscard]] double bars_since(const Values& flags, double before) const {
    std::size_t last = count_;
    while (last > 0 && flags[last - 1] == 0) --last;
    return static_cast<double>(count_ - last) + (last == 0 ? before : 0);
  }

  [[nodiscard]] static double clipped(double price) { return within(price, kPriceBound, 1 - kPriceBound); }

  void read_volumes() {
    const double* const volumes = part(history_.volume, kNoVolumes);
    for (std::size_t t = 0; t < count_; ++t) {
      block_.members[kVolume][t] = static_cast<float>(volumes[t]);
      traded_[t] = is_trade(volumes[t], false) ? 1 : 0;
    }
  }

  void read_prints() {
    const bool priced = history_.log_odds.empty();
    const double* const levels = part(priced ? history_.price : history_.log_odds);
    const double first = now_.first_log_odds, per_first_odds = now_.per_first_odds;
    auto& members = block_.members;
    for (std::size_t t = 0; t < count_; ++t) {
      const double level = clipped(levels[t]);
      members[kOdds][t] = static_cast<float>(priced ? level / (1 - level) * per_first_odds : 1);
      members[kLogOdds][t] = static_cast<float>(priced ? 0 : levels[t] - first);
      members[kFresh][t] = static_cast<float>(is_reading_[t] = traded_[t]);
      members[kQuoted][t] = members[kSpread][t] = members[kBidRatio][t] = members[kAskRatio][t] = 0;
    }
    add_moves();
    now_.still_bars = now_.idle_bars;
    now_.bid = 0;
    now_.ask = 1;
  }

  /// The venue is a copy, which no write here can be taken to change.
  void read_quotes(const FairPriceFilter venue) {
    Series<double> print, bid, ask, imbalance, has_mid;
    const auto keep = [&](std::size_t i, const Quote& quote) {
      bid[i] = quote.bid, ask[i] = quote.ask, imbalance[i] = quote.imbalance, has_mid[i] = quote.has_mid;
    };
    const auto quote_at = [&](std::size_t i) { return Quote{bid[i], ask[i], imbalance[i], has_mid[i]}; };
    const double *const prices = part(history_.price), *const volumes = part(history_.volume, kNoVolumes);
    const double *const bids = part(history_.bid), *const bid_sizes = part(history_.bid_size);
    const double *const asks = part(history_.ask), *const ask_sizes = part(history_.ask_size);
    print[0] = now_.price;
    keep(0, now_.watch.last);
    for (std::size_t t = 0; t < count_; ++t) {
      print[t + 1] = prices[t];
      keep(t + 1, Quote::of(bids[t], asks[t], bid_sizes[t], ask_sizes[t]));
    }
    for (std::size_t t = 0; t < count_ && !history_.log_odds.empty(); ++t) print[t + 1] = history_.price_at(first_ + t);

    Values change, passed, is_active;
    for (std::size_t t = 0; t < count_; ++t) {
      change[t] = quote_at(t).distance_to(quote_at(t + 1));
      passed[t] = change[t] > 0 ? 0 : quote_at(t + 1).passed_by(print[t + 1]);
      is_active[t] = change[t] + std::abs(print[t + 1] - print[t]) > 0 ? 1 : traded_[t];
    }
    Values passes, untraded;
    QuoteWatch watch{quote_at(count_), now_.watch.passes};
    double since = now_.bars_since_trade;
    for (std::size_t t = 0; t < count_; ++t) {
      if (watch.passes + passed[t] > 0) {
        if (volumes[t] > 0 || print[t + 1] != print[t]) watch.count(passed[t]);
        if (change[t] > 0) watch.passes = 0;
      }
      passes[t] = watch.passes;
      untraded[t] = since = (since + 1) * (1 - traded_[t]);
    }

    Series<double> firm_bid, firm_ask;
    firm_bid[0] = now_.bid;
    firm_ask[0] = now_.ask;
    const double per_first_odds = now_.per_first_odds;
    auto& members = block_.members;
    for (std::size_t t = 0; t < count_; ++t) {
      const Quote quote = quote_at(t + 1).in_force(passes[t]);
      const QuotedPrice seen = combine(venue, print[t + 1], quote, untraded[t]);
      const double level = clipped(seen.price);
      is_reading_[t] = smaller(traded_[t] * seen.is_print + 2 * seen.tightness, 1.0);
      members[kOdds][t] = static_cast<float>(level / (1 - level) * per_first_odds);
      members[kLogOdds][t] = 0;
      members[kQuoted][t] = static_cast<float>(seen.tightness);
      members[kSpread][t] = static_cast<float>(seen.spread);
      members[kFresh][t] = static_cast<float>(is_reading_[t]);
      members[kBidRatio][t] = static_cast<float>(smaller(quote.bid * (1 - level) / ((1 - quote.bid) * level), 1.0));
      members[kAskRatio][t] = static_cast<float>(smaller((1 - quote.ask) * level / (quote.ask * (1 - level)), 1.0));
      firm_bid[t + 1] = quote.bid;
      firm_ask[t + 1] = quote.ask;
    }
    for (std::size_t t = 0; t < count_; ++t) {
      const double tightened = larger(firm_bid[t + 1] - firm_bid[t], firm_ask[t] - firm_ask[t + 1]);
      is_reading_[t] = larger(is_reading_[t], tightened) > 0 ? 1 : 0;
    }
    add_moves();
    now_.still_bars = bars_since(is_active, now_.still_bars);
    now_.price = print[count_];
    now_.watch = watch;
    now_.bid = firm_bid[count_];
    now_.ask = firm_ask[count_];
  }

  /// A bar that moves the level is a reading too.
  void add_moves() {
    const auto &odds = block_.members[kOdds], &log_odds = block_.members[kLogOdds];
    const auto take = [&](std::size_t t, float odds_before, float log_odds_before) {
      const double move = std::abs(odds[t] - odds_before) + std::abs(log_odds[t] - log_odds_before);
      is_reading_[t] = move > 0 ? 1 : is_reading_[t];
    };
    for (std::size_t t = 0; t + 1 < count_; ++t) take(t + 1, odds[t], log_odds[t]);
    take(0, static_cast<float>(now_.odds), static_cast<float>(now_.log_odds));
    now_.odds = odds[count_ - 1];
    now_.log_odds = log_odds[count_ - 1];
    now_.idle_bars = bars_since(is_reading_, now_.idle_bars);
  }

  /// Also lists the readings.
  void read_times() {
    constexpr double kLongestGap = 1e30;
    const double* const times = part(history_.time);
    double latest = now_.time, idle = now_.idle_time;
    std::size_t count = 0;
    for (std::size_t t = 0; t < count_; ++t) {
      idle += times[t] >= latest ? smaller(times[t] - latest, kLongestGap) : 1;
      latest = std::isnan(times[t]) ? latest : times[t];
      block_.members[kElapsed][t] = static_cast<float>(idle);
      idle *= 1 - is_reading_[t];
      block_.places[count] = static_cast<std::uint8_t>(t);
      count += static_cast<int>(is_reading_[t]);
    }
    now_.time = latest;
    now_.idle_time = idle;
    block_.first = first_;
    block_.end = first_ + count_;
    block_.count = count;
  }

  const History& history_;
  const std::size_t first_, count_;
  BarReader& now_;
  ReadingBlock& block_;
  Values traded_, is_reading_;  ///< 1 or 0.
};

template <std::size_t Size>
void BarReader::read(const FairPriceFilter& venue, const History& history, std::size_t first, ReadingBlock& block) {
  BlockReader<Size>(history, first, *this, block).read(venue);
}

/// BarReader::read for a whole block, which is compiled for each instruction set. All of them round alike.
struct ReaderKernels {
  const char* name;
  void (*read)(BarReader&, const FairPriceFilter&, const History&, std::size_t first, ReadingBlock&);
};

/// At every bar of each history, QuoteWatch's count of the trades that have gone through its quote.
std::vector<double> quote_passes(std::span<const History> histories);

}  // namespace pmbip::detail
