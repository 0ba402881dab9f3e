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
    if (order_.size() > kLanes && !std::ranges::is_sorted(histories, std::greater{}, &History::bars)) {
      std::ranges::sort(order_, std::greater{}, [&](std::size_t market) { return histories[market].bars(); });
    }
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
    const auto write = [this, lane](std::size_t t, std::size_t bar, const Reading<float>& reading) {
      readings_[t].set(lane, reading);
      bars_[lane][t] = bar;
    };
    while (market_[lane] != kNone || enter(lane)) {
      FairState& state = *state_[lane];
      const History& history = histories_[market_[lane]];
      const std::size_t count = next_bar_[lane] == history.bars() ? 0
                                                                  : state.reader.read(venue_, history, next_bar_[lane],
                                                                                      history.bars(), kWindow, write);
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
    state_[lane] = &state_of_(market);
    FairState& state = *state_[lane];
    next_bar_[lane] = 0;
    if (state.reader.bars == 0 && histories_[market].bars() > 0) {
      state.start(venue_, histories_[market]);
      next_bar_[lane] = 1;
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
  std::array<std::size_t, kLanes> market_, next_bar_;
  std::array<FairState*, kLanes> state_;
  std::array<std::array<std::size_t, kWindow>, kLanes> bars_;
  LaneValues log_density_{};
};

}  // namespace

void run_filter(const FairPriceFilter& venue, std::span<const History> histories, const StateOf& state_of, Team& team,
                const Observer& observe) {
  LaneScheduler(venue, histories, state_of).run(team, observe);
}

Readings::Readings(const FairPriceFilter& filter, const History& history)
    : values(history.bars()), bar(history.bars()) {
  start.start(filter, history);
  BarReader reader = start.reader;
  std::size_t next = 1;
  const auto write = [this](std::size_t t, std::size_t at, const Reading<float>& reading) {
    values[t] = reading;
    bar[t] = at;
  };
  values.resize(reader.read(filter, history, next, history.bars(), history.bars(), write));
  bar.resize(values.size());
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
