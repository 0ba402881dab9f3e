// The fair-price filter's kernels. Like those of kernels.hpp, they are compiled for each instruction set.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <span>
#include <vector>

#include "fair/filter.hpp"
#include "kernel/draws.hpp"

namespace pmbip::detail {

/// A record whose members are all numbers of one type, with each member's lanes side by side.
template <template <class> class Record>
struct RecordLanes {
  static constexpr std::size_t kMembers = sizeof(Record<float>) / sizeof(float);
  std::array<Lanes, kMembers> members;

  [[nodiscard]] Record<float> get(std::size_t lane) const {
    std::array<float, kMembers> values;
    for (std::size_t i = 0; i < kMembers; ++i) values[i] = members[i][lane];
    return std::bit_cast<Record<float>>(values);
  }
  void set(std::size_t lane, const Record<float>& record) {
    const auto values = std::bit_cast<std::array<float, kMembers>>(record);
#pragma GCC unroll 16
    for (std::size_t i = 0; i < kMembers; ++i) members[i][lane] = values[i];
  }
};

/// The same record with another number type.
template <class To, template <class> class Record, class From>
Record<To> convert_record(const Record<From>& record) {
  constexpr std::size_t kMembers = sizeof(Record<From>) / sizeof(From);
  const auto values = std::bit_cast<std::array<From, kMembers>>(record);
  std::array<To, kMembers> converted;
  for (std::size_t i = 0; i < kMembers; ++i) converted[i] = To(values[i]);
  return std::bit_cast<Record<To>>(converted);
}

/// The filter just after one reading.
template <class T>
struct FilterStep {
  FilterState<T> state;
  Update<T> update;
};

/// A reading, and the price that came after it.
struct LabelledReading {
  Reading<float> reading;
  float later_price;
  float weight;  ///< Of the cross-entropy between that price and the fair price.
};

/// Consecutive readings, with a market in each of the first `markets` lanes.
struct FilterWindow {
  std::size_t markets;
  const Lanes& counts;  ///< How many of the readings each lane has.
  std::span<const RecordLanes<Reading>> readings;
  RecordLanes<FilterStep>* steps;  ///< Room for an entry for each reading, or null.
};

inline constexpr std::size_t kMostTiltTypes = 8;

/// A Gaussian type with a tilt, a constant scale and the log-volume gate.
struct TiltType {
  float b, c, variance, gamma;
  float log2_weight;  ///< Of omega exp(intercept) / sigma.
};

struct TiltModel {
  std::span<const TiltType> types;
  float clustering, level;  ///< As in Dynamics.
  float initial_volatility, volatility_rate;
};

/// What Preparer::State holds, for relative volumes and no bounce.
template <class T>
struct TiltState {
  T fair, volatility, mean_volume, traded_bars;
};

struct FilterKernels {
  const char* name;

  /// Takes the window's readings into the states, adds their log densities to log_density[lane], and fills its steps.
  void (*advance)(const FilterSettings<float>&, const FilterWindow&, RecordLanes<FilterState>& states,
                  double* log_density);
  /// Adds the log likelihood ratios of the fair moves in a window's steps to log_bf[lane].
  void (*add_tilts)(const TiltModel&, const FilterWindow&, RecordLanes<TiltState>& states, double* log_bf);
  /// One market, with other settings in each lane: the log density of the sizes of its surprises, less the weighted
  /// cross-entropies between later prices and sigmoid(slope * fair log-odds).
  void (*score)(const RecordLanes<FilterSettings>&, const Lanes& slopes, const FilterState<float>& start,
                std::span<const LabelledReading> readings, double* out);
};

const FilterKernels& filter_kernels();
/// Those that this processor can run, fastest first.
std::vector<const FilterKernels*> available_filter_kernels();

}  // namespace pmbip::detail
