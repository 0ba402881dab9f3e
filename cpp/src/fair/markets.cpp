#include "fair/markets.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace pmbip::detail {
namespace {

/// The most readings that a lane takes in one call of the kernel. A market that ends leaves its lane empty until the
/// next call, so a longer window wastes more.
constexpr std::size_t kWindow = 16;
constexpr std::size_t kLongestRun = 256;
constexpr double kNanosecondsABar = 10;

/// Many markets take turns, which is more streams than the processor follows by itself.
void prefetch_block(const History& history, std::size_t first) {
  const std::size_t end = std::min(first + ReadingBlock::kBars, history.bars());
  for (const auto* column : {&history.price, &history.volume, &history.time, &history.bid, &history.ask}) {
    for (std::size_t bar = first; bar < std::min(end, column->size()); bar += 8) __builtin_prefetch(&(*column)[bar]);
  }
}

/// Runs markets through the lanes. When one ends, the next takes its lane.
class LaneScheduler {
 public:
  LaneScheduler(const FairPriceFilter& venue, std::span<const History> histories, const StateOf& state_of)
      : venue_(venue),
        settings_(convert_record<float>(settings_of(venue))),
        histories_(histories),
        state_of_(state_of),
        order_(histories.size()) {
    // The longest go first, so that the lanes empty at about the same time.
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    const auto bars = [&](std::size_t market) { return histories[market].bars(); };
    if (order_.size() > kLanes && !std::ranges::is_sorted(order_, std::greater{}, bars))
      std::ranges::sort(order_, std::greater{}, bars);
    market_.fill(kNone);
    for (std::size_t lane = 0; lane < kLanes; ++lane) filters_.set(lane, first_state(venue, 0, {}));
  }

  void run(Team& team, const Observer& observe) {
    for (std::size_t windows = 1; advance(static_cast<bool>(observe)); ++windows) {
      for (std::size_t lane = 0; observe && lane < kLanes; ++lane) {
        for (std::size_t t = 0; t < static_cast<std::size_t>(counts_[lane]); ++t) {
          observe({market_[lane], bars_[lane][t], steps_[t], lane});
        }
      }
      if (windows % 256 == 0) team.check();
    }
  }

 private:
  static constexpr std::size_t kNone = ~std::size_t{0};

  /// Takes a window of readings in every lane, unless there are none left.
  bool advance(bool traced) {
    std::size_t longest = 0;
    std::size_t used = 0;
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const std::size_t count = fill(lane);
      counts_[lane] = static_cast<float>(count);
      longest = std::max(longest, count);
      used = count > 0 ? lane + 1 : used;
    }
    if (longest == 0) return false;
    const FilterWindow window{used, counts_, std::span(readings_).first(longest), traced ? steps_.data() : nullptr};
    filter_kernels().advance(settings_, window, filters_, log_density_.data());
    return true;
  }

  /// Puts the lane's next readings in the window, from a new market if its own has no more. Returns their count.
  std::size_t fill(std::size_t lane) {
    ReadingBlock& block = blocks_[lane];
    while (market_[lane] != kNone || enter(lane)) {
      FairState& state = *state_[lane];
      const History& history = histories_[market_[lane]];
      std::size_t count = 0;
      for (std::size_t& next = next_reading_[lane]; count < kWindow; next = 0) {
        const std::size_t taken = std::min(block.count - next, kWindow - count);
        for (std::size_t i = 0, from = next; i < taken; ++i) {
          readings_[count + i].set(lane, block[from + i]);
          bars_[lane][count + i] = block.bar(from + i);
        }
        count += taken;
        next += taken;
        if (next < block.count || block.end == history.bars()) break;
        read_(state.reader, venue_, history, block.end, block);
        if (block.end < history.bars()) prefetch_block(history, block.end);
      }
      state.readings += static_cast<double>(count);
      if (count > 0) return count;
      state.filter = filters_.get(lane);
      state.log_density = log_density_[lane];
      market_[lane] = kNone;
    }
    return 0;
  }

  bool enter(std::size_t lane) {
    if (entered_ == order_.size()) return false;
    const std::size_t market = market_[lane] = order_[entered_++];
    if (entered_ + 2 < order_.size() && histories_[market].bars() > 1)
      prefetch_block(histories_[order_[entered_ + 2]], 0);
    state_[lane] = &state_of_(market);
    FairState& state = *state_[lane];
    next_reading_[lane] = blocks_[lane].count = blocks_[lane].end = 0;
    if (state.reader.bars == 0 && histories_[market].bars() > 0) {
      state.start(venue_, histories_[market]);
      blocks_[lane].end = 1;
    }
    filters_.set(lane, state.filter);
    log_density_[lane] = state.log_density;
    return true;
  }

  RecordLanes<FilterState> filters_;
  std::array<RecordLanes<Reading>, kWindow> readings_;
  std::array<RecordLanes<FilterState>, kWindow> steps_;
  Lanes counts_;
  const FairPriceFilter& venue_;
  FilterSettings<float> settings_;
  std::span<const History> histories_;
  const StateOf& state_of_;
  std::vector<std::size_t> order_;
  std::size_t entered_ = 0;
  std::array<std::size_t, kLanes> market_, next_reading_;
  std::array<ReadingBlock, kLanes> blocks_;  ///< What each lane has read ahead.
  decltype(ReaderKernels::read) read_ = chosen<ReaderKernels>().read;
  std::array<FairState*, kLanes> state_;
  std::array<std::array<std::size_t, kWindow>, kLanes> bars_;
  LaneValues log_density_{};
};

}  // namespace

void run_filter(const FairPriceFilter& venue, std::span<const History> histories, const StateOf& state_of, Team& team,
                const Observer& observe) {
  LaneScheduler(venue, histories, state_of).run(team, observe);
}

Readings::Readings(const FairPriceFilter& filter, const History& history) {
  start.start(filter, history);
  values.reserve(history.bars());
  bar.reserve(history.bars());
  BarReader reader = start.reader;
  ReadingBlock block;
  for (block.end = 1; block.end < history.bars();) {
    chosen<ReaderKernels>().read(reader, filter, history, block.end, block);
    for (std::size_t i = 0; i < block.count; ++i) {
      values.push_back(block[i]);
      bar.push_back(block.bar(i));
    }
  }
  for (Reading<float>& reading : values) reading.log_odds += std::log(std::exchange(reading.odds, 1));
}

void for_each_run(std::span<const History> histories, const Execution& execution,
                  const std::function<void(Team&, std::size_t, std::size_t)>& work) {
  const std::size_t markets = histories.size();
  if (markets == 0) return;
  std::size_t bars = 0;
  for (const History& history : histories) bars += history.bars();
  const auto threads = static_cast<std::size_t>(execution.threads > 0 ? execution.threads : default_threads());
  const std::size_t length = std::min(blocks_for(markets / threads + 1) * kLanes, kLongestRun);
  const std::size_t runs = (markets + length - 1) / length;

  Execution by_market = execution;
  if (execution.progress) {
    by_market.progress = [&](std::size_t done, std::size_t /*total*/) {
      return execution.progress(std::min(done * length, markets), markets);
    };
  }
  Team team(by_market);
  team.for_each(runs, kNanosecondsABar * static_cast<double>(bars) / static_cast<double>(runs),
                [&](std::size_t run) { work(team, run * length, std::min((run + 1) * length, markets)); });
}

}  // namespace pmbip::detail
