// From the strengths of windows to episodes, with their p-values and their effects on the posterior.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/groups.hpp"
#include "moves/episodes/windows.hpp"
#include "pmbip/episodes.hpp"
#include "pmbip/posterior.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;
using Eigen::Index;

namespace {

constexpr double kNanosecondsABar = 200;
/// The posterior's paths are held for about this many bars at a time.
constexpr std::size_t kBarsAtOnce = 1U << 18U;

/// Moves [first, first + width).
struct Window {
  Index first, width;
  float strength;
};

/// The strongest window alone, or else all above `least` that overlap no stronger one.
std::vector<Window> choose(const Windows& windows, double least, bool top_only) {
  const auto at = [&](Index i) { return Window{i, static_cast<Index>(windows.width[i]), windows.strength[i]}; };
  if (top_only) return {at(std::ranges::max_element(windows.strength) - windows.strength.begin())};
  std::vector<Window> strong;
  for (Index i = 0; i < windows.strength.size(); ++i) {
    if (windows.strength[i] >= least) strong.push_back(at(i));
  }
  std::ranges::stable_sort(strong, std::greater{}, &Window::strength);
  std::vector<bool> taken(strong.empty() ? 0 : static_cast<std::size_t>(windows.strength.size()));
  std::vector<Window> chosen;
  for (const Window& window : strong) {
    const auto first = taken.begin() + window.first;
    if (std::find(first, first + window.width, true) != first + window.width) continue;
    std::fill_n(first, window.width, true);
    chosen.push_back(window);
  }
  return chosen;
}

double farther(double a, double b) { return std::abs(b) > std::abs(a) ? b : a; }

Episode describe(const History& history, const Trades& trades, EpisodeKind kind, const Window& window) {
  const auto bars =
      std::span(trades.bar).subspan(static_cast<std::size_t>(window.first), static_cast<std::size_t>(window.width) + 1);
  Episode episode{.kind = kind, .start = bars[1], .end = bars.back()};
  const double before = history.price_at(bars[0]);
  const bool returns = kind == EpisodeKind::kRoundTrip || kind == EpisodeKind::kStrayPrint;
  for (const std::size_t bar : returns ? bars.first(bars.size() - 1) : bars.last(1)) {
    episode.size = farther(episode.size, history.price_at(bar) - before);
  }
  if (trades.volume.size() == 0) return episode;
  episode.volume = 0;
  for (const std::size_t bar : bars.subspan(1)) episode.volume += history.volume_at(bar).value_or(0);
  const double others =
      trades.volume.head(window.first).sum() + trades.volume.tail(trades.size() - window.first - window.width).sum();
  episode.relative_volume = trades.volume.segment(window.first, window.width).mean() *
                            static_cast<double>(trades.size() - window.width) / others;
  return episode;
}

/// A round trip over two moves is also a stray print, and is kept as whichever is the rarer.
void drop_duplicates(std::vector<Episode>& episodes) {
  const auto key = [](const Episode& episode) {
    const bool is_stray = episode.kind == EpisodeKind::kStrayPrint;
    return std::tuple(episode.start, episode.end, is_stray ? EpisodeKind::kRoundTrip : episode.kind);
  };
  std::ranges::stable_sort(episodes, std::greater{}, &Episode::score);
  std::ranges::stable_sort(episodes, {}, key);
  episodes.erase(std::ranges::unique(episodes, {}, key).begin(), episodes.end());
}

std::vector<Episode> episodes_of(const ScanConstants& constants, const History& history, const Trades& trades,
                                 const Exposure& exposure, double tick, double level) {
  std::vector<Episode> episodes;
  const auto windows = strongest_windows(constants, trades, exposure, tick);
  for (std::size_t kind = 0; kind < kEpisodeKinds; ++kind) {
    if (windows[kind].strength.size() == 0) continue;
    const auto [at_100_trades, by_length, scale] = constants.references[kind];
    const double usual = at_100_trades + by_length * std::log(static_cast<double>(trades.size()) / 100) +
                         scale * std::log(-std::log(0.95));
    for (const Window& window : choose(windows[kind], usual - scale * std::log(-std::log1p(-level)), level == 1)) {
      Episode& episode = episodes.emplace_back(describe(history, trades, static_cast<EpisodeKind>(kind), window));
      const double log_rarity = (window.strength - usual) / scale;
      episode.score = log_rarity / std::numbers::ln10;
      episode.p_value = -std::expm1(-std::exp(-log_rarity));
    }
  }
  if (level < 1) drop_duplicates(episodes);
  return episodes;
}

void add_effects(const Model& model, std::span<const History> histories, std::span<std::vector<Episode>> episodes,
                 const Options& options, const Execution& execution) {
  const Groups events = events_of(histories, &History::contract);
  std::vector<bool> is_taken(histories.size());
  for (std::size_t next = 0; next < histories.size();) {
    std::vector<std::size_t> markets;
    std::vector<History> batch;
    for (std::size_t bars = 0; next < histories.size() && bars < kBarsAtOnce; ++next) {
      if (episodes[next].empty() || is_taken[next]) continue;
      const Contract& contract = histories[next].contract;
      for (const std::size_t market :
           events.holds(contract) ? events.with_code(contract.event) : std::span<const std::size_t>(&next, 1)) {
        is_taken[market] = true;
        markets.push_back(market);
        bars += batch.emplace_back(histories[market]).bars();
      }
    }
    const auto paths = posterior_path(model, batch, options, execution);
    for (std::size_t i = 0; i < markets.size(); ++i) {
      for (Episode& episode : episodes[markets[i]]) {
        for (std::size_t bar = episode.start; bar <= episode.end; ++bar) {
          episode.posterior_change = paths[i][bar].posterior - paths[i][episode.start - 1].posterior;
          episode.posterior_peak = farther(episode.posterior_peak, episode.posterior_change);
        }
      }
    }
  }
}

}  // namespace

std::vector<std::vector<Episode>> detail::find_episodes(const ScanConstants& constants, const FairPriceFilter& venue,
                                                        std::span<const History> histories,
                                                        std::span<const std::int64_t> events, double level,
                                                        const Execution& execution) {
  const std::size_t markets = histories.size();
  const double nanoseconds = kNanosecondsABar * mean_bars(histories);

  Team team(execution);
  std::vector<Trades> trades(markets);
  team.for_each(markets, nanoseconds / 16, [&](std::size_t market) { trades[market] = trades_of(histories[market]); });
  const std::vector<Exposure> exposures = exposures_of(histories, trades, events, venue.time_exponent, team);
  std::vector<std::vector<Episode>> found(markets);
  team.for_each(markets, nanoseconds, [&](std::size_t market) {
    if (trades[market].bar.size() <= kLeastTradesToScan) return;
    found[market] = episodes_of(constants, histories[market], trades[market], exposures[market], venue.tick, level);
    for (Episode& episode : found[market]) episode.market = market;
  });
  return found;
}

std::vector<Episode> scan(const Model& model, std::span<const History> histories, std::span<const std::int64_t> events,
                          double level, const Options& options, const Execution& execution) {
  require(level > 0 && level <= 1, "level must lie in (0, 1], not ", level);
  require(events.empty() || events.size() == histories.size(), "events must hold one code for each market");
  validate(histories, model.spec().covariates);
  std::vector<std::vector<Episode>> found = find_episodes({}, model.spec().filter, histories, events, level, execution);
  add_effects(model, histories, found, options, execution);

  std::vector<Episode> episodes;
  for (const auto& some : found) episodes.insert(episodes.end(), some.begin(), some.end());
  std::ranges::stable_sort(episodes, std::greater{}, &Episode::score);
  return episodes;
}

}  // namespace pmbip
