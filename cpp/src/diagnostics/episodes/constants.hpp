// The scan's constants, the same on every venue. They were chosen to find the episodes of benchmarks/plants.py.
#pragma once

namespace pmbip::detail::episodes {

// What is usual around a window is near^(3/4) far^(1/4), for squared moves and for volume alike.
inline constexpr float kMemory = 0.73F;     ///< Of the exponentially weighted means that make `near`.
inline constexpr float kLeastNear = 0.07F;  ///< Times `far`, added to `near`: a lull makes nothing look huge.
inline constexpr float kLeastScale = 0.5F;  ///< The least usual move, in ticks.

// A window's heaviness is (log(geometric mean volume / usual volume) + kSkew) width^kHeavyByWidth.
inline constexpr float kLeastVolume = 0.02F;  ///< Times the mean, added to each volume before its logarithm.
inline constexpr float kSkew = 0.7F;          ///< Ordinary volume's geometric mean is about half of its mean.
inline constexpr float kHeavyByWidth = 0.25F;
inline constexpr float kVolumeByMoves = 0.45F;  ///< Volume is expected to grow as this power of the squared moves.
/// Churn's strength is its heaviness beyond that, less this times its net change in level: 10 points are 0.2 or more.
inline constexpr float kChurnByChange = 1.5F;

// Any other episode's strength is log(size / usual move) + by_volume heaviness - by_width log(width).
inline constexpr float kTripByVolume = 0.35F;
inline constexpr float kTripByWidth = 0.35F;
inline constexpr float kTripByBrevity = 1.2F;  ///< Subtracted, over the width: brief trips are common.
inline constexpr float kTripHeaviness =
    0.9F;  ///< Only heaviness above this counts, and a trip on thin volume loses nothing.
inline constexpr float kNewsByVolume = 0.5F;
inline constexpr float kNewsByWidth = 0.4F;
inline constexpr float kStrayByVolume = 0.1F;  ///< Subtracted: a print on heavy volume is less likely to be stray.

inline constexpr float kUnreturned = 1.0F;      ///< A round trip's size is cut by this times the gap between its ends.
inline constexpr float kLongHoldSlack = 1.35F;  ///< News may give back 1 - 1 / this of its jump in the longer run.

}  // namespace pmbip::detail::episodes
