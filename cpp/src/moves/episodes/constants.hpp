// The scan's constants, which are the same on every venue. tools/fit_scan.py reads them in the order in which they
// stand, and searches for better ones.
#pragma once

#include <array>

#include "pmbip/episodes.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kEpisodeKinds = 5;

/// The law of a kind's greatest strength in an ordinary market: Gumbel, as for a maximum over many windows, with a
/// location that grows with the logarithm of the number of trades.
struct Reference {
  float at_100_trades;  ///< The strength that 5% of markets with 100 trades exceed.
  float by_length;
  float scale;
};

struct ScanConstants {
  /// The memory of the exponentially weighted means that say what is usual near a window.
  float memory = 0.73F;
  /// Times the mean of the whole market, this is added to them, so that a lull makes nothing look huge.
  float least_near = 0.07F;
  /// The least usual move, in ticks.
  float least_scale = 0.5F;
  /// Times the mean, this is added to each volume before its logarithm is taken.
  float least_volume = 0.02F;
  /// A window's heaviness is (log(geometric mean volume / usual volume) + skew) width^heavy_by_width.
  float skew = 0.7F;
  float heavy_by_width = 0.25F;
  /// Volume is expected to grow as this power of the squared moves.
  float volume_by_moves = 0.45F;
  /// Churn's strength is its heaviness beyond that, less this times its net change in level.
  float churn_by_change = 1.5F;
  /// Any other episode's strength is log(size / usual move) + by_volume heaviness - by_width log(width).
  float trip_by_volume = 0.35F;
  float trip_by_width = 0.35F;
  float news_by_volume = 0.5F;
  float news_by_width = 0.4F;
  /// This is subtracted over the width, as brief trips are common.
  float trip_by_brevity = 1.2F;
  /// Only heaviness above this counts, so a trip on thin volume loses nothing.
  float trip_heaviness = 0.9F;
  /// This is subtracted, as a print on heavy volume is less likely to be stray.
  float stray_by_volume = 0.1F;
  /// A round trip's size is cut by this times the gap between its ends.
  float unreturned = 1.0F;
  /// News may give back 1 - 1 / this of its jump in the longer run.
  float long_hold_slack = 1.35F;
  /// In the order of EpisodeKind.
  std::array<Reference, kEpisodeKinds> references{{
      {1.51F, 0.363F, 0.416F},
      {3.901F, 0.312F, 0.594F},
      {3.493F, 0.119F, 0.486F},
      {1.331F, 0.223F, 0.316F},
      {2.67F, 0.241F, 0.319F},
  }};
};

/// The episodes of each market on its own, under these constants, before any are merged.
std::vector<std::vector<Episode>> find_episodes(const ScanConstants& constants, const FairPriceFilter& venue,
                                                std::span<const History> histories, double level, Team& team);

}  // namespace pmbip::detail
