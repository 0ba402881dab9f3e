// From each market's windows to a ranked list with one row for each event's episode.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numeric>

#include "data/clock.hpp"
#include "data/groups.hpp"
#include "moves/episodes/windows.hpp"
#include "pmbip/episodes.hpp"
#include "pmbip/posterior.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

constexpr double kNanosecondsABar = 200;
/// The posterior's paths are held for about this many bars at a time.
constexpr std::size_t kBarsAtOnce = 1U << 18U;
/// A print on more than this times the usual volume is no stray one, but the briefest of round trips.
constexpr double kHeavyVolume = 2;

/// What was traded in the bars [first, end), which follow the market's first. It is unknown without volumes.
struct Turnover {
  double volume = 0, money = 0;
  double stake = 0;  ///< What the cheaper side paid, which is the same whichever side is called YES.

  Turnover(const History& history, std::size_t first, std::size_t end) {
    for (std::size_t bar = first; bar < end; ++bar) {
      const double traded = history.volume_at(bar).value_or(kUnknown);
      const double price = history.price_at(bar);
      const double midway = (price + history.price_at(bar - 1)) / 2;
      volume += traded;
      money += traded * price;
      stake += traded * std::min(midway, 1 - midway);
    }
  }
};

/// The first of the bars [from, end) whose price is farthest from that of `from`.
std::size_t farthest(const History& history, std::size_t from, std::size_t end) {
  constexpr double kRounding = 1e-9;
  const auto distance = [&](std::size_t bar) { return std::abs(history.price_at(bar) - history.price_at(from)); };
  std::size_t peak = from;
  for (std::size_t bar = from + 1; bar < end; ++bar) peak = distance(bar) > distance(peak) + kRounding ? bar : peak;
  return peak;
}

/// The venue's mean stake a trade. The sum is sorted so that the order of the markets cannot change it.
double usual_stake(std::span<const History> histories, std::span<const Trades> trades) {
  std::vector<double> stakes;
  double count = 0;
  for (std::size_t market = 0; market < trades.size(); ++market) {
    if (trades[market].volume.size() == 0) continue;
    stakes.push_back(Turnover(histories[market], 1, histories[market].bars()).stake);
    count += static_cast<double>(trades[market].size());
  }
  std::ranges::sort(stakes);
  return std::accumulate(stakes.begin(), stakes.end(), 0.0) / count;
}

/// The price's way out, half of its way back, and a point for each tenfold of the usual stake. Churn gets five, so that
/// a wobble on heavy volume is churn and no round trip. A small stake takes off up to a quarter, and so does being
/// ordinary. These weights say what matters, so no data can fit them.
double importance(const Episode& episode, double relative_stake) {
  const double travelled =
      std::abs(episode.size) + (returns(episode.kind) ? std::abs(episode.price_peak - episode.price_to) / 2 : 0);
  const double stake = std::isfinite(relative_stake) ? relative_stake : 1;
  const double thin = 1 / (1 + stake);
  const double ordinary = 1 / (2 + std::max(episode.score, -1.0));
  const double per_tenfold = episode.kind == EpisodeKind::kChurn ? 0.05 : 0.01;
  return (travelled + per_tenfold * std::log10(1 + stake)) * (1 - thin / 4) * (1 - ordinary / 4);
}

Episode describe(const History& history, const Trades& trades, const Window& window, double stake) {
  const auto [kind, first, width, score] = window;
  const auto bars = std::span(trades.bar).subspan(static_cast<std::size_t>(first), static_cast<std::size_t>(width) + 1);
  Episode episode{.kind = kind, .start = bars[1], .end = bars.back(), .score = score};
  episode.peak = std::max(episode.start, farthest(history, episode.start - 1, episode.end + (returns(kind) ? 0 : 1)));
  episode.price_from = history.price_at(episode.start - 1);
  episode.price_peak = history.price_at(episode.peak);
  episode.price_to = history.price_at(episode.end);
  episode.size = (returns(kind) ? episode.price_peak : episode.price_to) - episode.price_from;
  episode.p_value = -std::expm1(-std::pow(10, -score));
  const Turnover turnover(history, episode.start, episode.end + 1);
  episode.importance = importance(episode, trades.volume.size() > 0 ? turnover.stake / stake : kUnknown);
  if (trades.volume.size() == 0) return episode;
  episode.volume = turnover.volume;
  episode.money = turnover.money;
  const double others = trades.volume.head(first).sum() + trades.volume.tail(trades.size() - first - width).sum();
  if (others > 0)
    episode.relative_volume =
        trades.volume.segment(first, width).mean() * static_cast<double>(trades.size() - width) / others;
  return episode;
}

/// An event's markets on one clock.
class Event {
 public:
  Event(std::span<const History> histories, std::span<const std::size_t> markets) : histories_(histories) {
    const bool timed = have_times(histories, markets);
    for (const std::size_t market : markets) times_[market] = bar_times(histories[market], timed);
  }

  /// Of episodes that meet in time, the most important stands for the others, and takes the least of their p-values.
  [[nodiscard]] std::vector<Episode> merge(std::vector<Episode> episodes) const {
    std::ranges::stable_sort(episodes, std::greater{}, &Episode::importance);
    std::vector<Episode> kept;
    std::map<double, std::size_t> by_end;
    for (const Episode& episode : episodes) {
      const auto next = by_end.lower_bound(begin(episode));
      if (next == by_end.end() || begin(kept[next->second]) > end(episode)) {
        by_end.emplace(end(episode), kept.size());
        kept.push_back(episode);
        if (episode.kind == EpisodeKind::kStrayPrint && episode.relative_volume > kHeavyVolume) {
          kept.back().kind = EpisodeKind::kRoundTrip;
        }
      } else if (Episode& leader = kept[next->second]; episode.score > leader.score) {
        leader.score = episode.score;
        leader.p_value = episode.p_value;
      }
    }
    return kept;
  }

  void add_siblings(Episode& episode) const {
    episode.event_money = episode.money;
    double largest = 0;
    for (const auto& [market, times] : times_) {
      if (market == episode.market) continue;
      const History& history = histories_[market];
      const auto first = std::max<std::size_t>(std::ranges::upper_bound(times, begin(episode)) - times.begin(), 1);
      const auto last = static_cast<std::size_t>(std::ranges::upper_bound(times, end(episode)) - times.begin());
      if (!history.volume.empty()) episode.event_money += Turnover(history, first, last).money;
      const double from = history.price_at(first - 1);
      const double peak = history.price_at(farthest(history, first - 1, last));
      if (std::abs(peak - from) <= largest) continue;
      largest = std::abs(peak - from);
      episode.sibling = static_cast<std::int64_t>(market);
      episode.sibling_from = from;
      episode.sibling_peak = peak;
    }
  }

 private:
  [[nodiscard]] double begin(const Episode& episode) const { return times_.at(episode.market)[episode.start - 1]; }
  [[nodiscard]] double end(const Episode& episode) const { return times_.at(episode.market)[episode.end]; }

  std::span<const History> histories_;
  std::map<std::size_t, std::vector<double>> times_;
};

/// Sorts by importance, after dividing that of the n-th of a shape (out and back, one way, or churn) by the fourth root
/// of n. Where hundreds of markets end with a jump, the few spikes are then still near the top.
void rank(std::vector<Episode>& episodes) {
  std::ranges::stable_sort(episodes, std::greater{}, &Episode::importance);
  std::array<double, 3> seen{};
  for (Episode& episode : episodes) {
    episode.importance /= std::pow(++seen[returns(episode.kind)                 ? 0
                                          : episode.kind == EpisodeKind::kChurn ? 1
                                                                                : 2],
                                   0.25);
  }
  std::ranges::stable_sort(episodes, std::greater{}, &Episode::importance);
}

void add_effects(const Model& model, std::span<const History> histories, std::span<Episode> episodes,
                 const Options& options, const Execution& execution) {
  const Groups events = events_of(histories, &History::contract);
  Groups rows;
  for (std::size_t row = 0; row < episodes.size(); ++row)
    rows.add(static_cast<std::int64_t>(episodes[row].market), row);
  std::vector<bool> is_taken(histories.size());
  for (auto next = episodes.begin(); next != episodes.end();) {
    std::vector<std::size_t> markets;
    std::vector<History> batch;
    for (std::size_t bars = 0; next != episodes.end() && bars < kBarsAtOnce; ++next) {
      if (is_taken[next->market]) continue;
      const Contract& contract = histories[next->market].contract;
      for (const std::size_t market :
           events.holds(contract) ? events.with_code(contract.event) : std::span<const std::size_t>(&next->market, 1)) {
        is_taken[market] = true;
        markets.push_back(market);
        bars += batch.emplace_back(histories[market]).bars();
      }
    }
    const auto paths = posterior_path(model, batch, options, execution);
    for (std::size_t i = 0; i < markets.size(); ++i) {
      for (const std::size_t row : rows.with_code(static_cast<std::int64_t>(markets[i]))) {
        Episode& episode = episodes[row];
        for (std::size_t bar = episode.start; bar <= episode.end; ++bar) {
          const double change = episode.posterior_change =
              paths[i][bar].posterior - paths[i][episode.start - 1].posterior;
          if (std::abs(change) > std::abs(episode.posterior_peak)) episode.posterior_peak = change;
        }
      }
    }
  }
}

}  // namespace

std::vector<std::vector<Episode>> detail::find_episodes(const ScanConstants& constants, const FairPriceFilter& venue,
                                                        std::span<const History> histories, double level, Team& team) {
  const std::size_t markets = histories.size();
  const double nanoseconds = kNanosecondsABar * mean_bars(histories);
  std::vector<Trades> trades(markets);
  team.for_each(markets, nanoseconds / 16, [&](std::size_t market) { trades[market] = trades_of(histories[market]); });
  const std::vector<Exposure> exposures = exposures_of(histories, trades, venue.time_exponent, team);
  const double stake = usual_stake(histories, trades);
  std::vector<std::vector<Episode>> found(markets);
  team.for_each(markets, nanoseconds, [&](std::size_t market) {
    if (trades[market].bar.size() <= kLeastTradesToScan) return;
    for (const Window& window : windows_of(constants, trades[market], exposures[market], venue.tick, level)) {
      found[market].emplace_back(describe(histories[market], trades[market], window, stake)).market = market;
    }
  });
  return found;
}

std::vector<Episode> scan(const Model& model, std::span<const History> histories, std::span<const std::int64_t> events,
                          const Listing& listing, const Options& options, const Execution& execution) {
  require(listing.level > 0 && listing.level <= 1, "level must lie in (0, 1], not ", listing.level);
  require(events.empty() || events.size() == histories.size(), "events must hold one code for each market");
  validate(histories, model.spec().covariates);
  Team team(execution);
  const auto found = find_episodes({}, model.spec().filter, histories, listing.level, team);

  Groups groups;
  for (std::size_t market = 0; market < histories.size(); ++market) {
    groups.add(events.empty() || events[market] < 0 ? -1 - static_cast<std::int64_t>(market) : events[market], market);
  }
  std::vector<std::vector<Episode>> by_event(groups.size());
  team.for_each(groups.size(), kNanosecondsABar * mean_bars(histories) / 16, [&](std::size_t group) {
    std::vector<Episode>& own = by_event[group];
    for (const std::size_t market : groups[group]) own.insert(own.end(), found[market].begin(), found[market].end());
    if (own.empty()) return;
    const Event event(histories, groups[group]);
    if (listing.level < 1) own = event.merge(std::move(own));
    for (Episode& episode : own) event.add_siblings(episode);
  });

  std::vector<Episode> episodes;
  for (const auto& some : by_event) episodes.insert(episodes.end(), some.begin(), some.end());
  rank(episodes);
  const auto others = std::ranges::subrange(episodes).next(std::min(listing.top, episodes.size()));
  episodes.erase(std::ranges::remove_if(
                     others, [&](double p) { return p > listing.level; }, &Episode::p_value)
                     .begin(),
                 episodes.end());
  add_effects(model, histories, episodes, options, execution);
  return episodes;
}

}  // namespace pmbip
