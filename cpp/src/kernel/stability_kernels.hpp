// How the fair-price filter responds to changes in its readings. Compiled for each instruction set, as kernels.hpp is.
// Every reading here holds its whole level in `log_odds`, with `odds` at 1.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "fair/filter.hpp"
#include "kernel/draws.hpp"

namespace pmbip::detail {

/// After a reading is left out, the filter is run again over this many. What is then left of the change is small, and
/// is carried to the end by the derivatives.
inline constexpr std::size_t kRerunReadings = 8;

/// What one reading does to sum_t weight[t] * (the fair log-odds after reading t).
struct ReadingEffect {
  float by_price = 0;  ///< The derivative by its log-odds.
  float by_volume = 0;
  float without_print = 0;  ///< The change if it is left out.
  float without_move = 0;   ///< The same if the next kRerunReadings also move back by its move.
};

/// Some consecutive readings of one market.
struct Stretch {
  FilterState<float> start;
  std::span<const Reading<float>> readings;
  const float* weights;
  std::span<ReadingEffect> effects;  ///< Those of the first readings.
};

struct StabilityKernels {
  const char* name;

  /// A stretch in each lane. It is fastest if they come by falling length.
  void (*effects)(const FilterSettings<float>&, std::span<const Stretch>);
  /// A copy of one market in each of the first `copies` lanes, with shifts[t] added to reading t's log-odds and its
  /// volume multiplied by volume_factors[t]. Writes the fair log-odds to fair[t]. Any of the three may be null.
  /// Returns the first copy's last state.
  FilterState<float> (*run_copies)(const FilterSettings<float>&, const FilterState<float>& start,
                                   std::span<const Reading<float>>, std::size_t copies, const Lanes* shifts,
                                   const Lanes* volume_factors, Lanes* fair);
};

const StabilityKernels& stability_kernels();
/// Those that this processor can run, fastest first.
std::vector<const StabilityKernels*> available_stability_kernels();

}  // namespace pmbip::detail
