// The fair-price filter's loops, which are compiled for each instruction set.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>

#include "fair/filter.hpp"
#include "simd/dispatch.hpp"

namespace pmbip::detail {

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
  RecordLanes<FilterState>* states;  ///< Room for the states after each reading, or null.
};

/// A change to one reading.
template <class T>
struct Edit {
  T shift{};         ///< Added to its log-odds.
  T extra_volume{};  ///< As a share of its volume.
  T left_out{};      ///< 1 if it is, or else 0.
};

/// The coordinates of a search for the filter's parameters. The last is that of the later prices' slope.
inline constexpr std::size_t kSearched =
    std::ranges::count(kFilterParameters, Learner::bars, &FilterParameter::learner) + 1;
static_assert(kSearched < kLanes);

/// Of a point in lane kSearched, and of a step along each of its coordinates in the lanes before.
struct FilterScore {
  LaneValues values{};
  /// Fisher's information times the square of the step: the outer products of the steps' changes to each log density,
  /// and Gauss and Newton's term for each cross-entropy.
  std::array<Lanes, kSearched> information{};
};

struct FilterKernels {
  const char* name;

  /// Takes the window's readings into the states, and adds their log densities to log_density[lane].
  void (*advance)(const FilterSettings<float>&, const FilterWindow&, RecordLanes<FilterState>& states,
                  double* log_density);
  /// One market, with other settings in each lane: the log density of the sizes of its surprises, less the weighted
  /// cross-entropies between later prices and sigmoid(slope * fair log-odds).
  FilterScore (*score)(const RecordLanes<FilterSettings>&, const Lanes& slopes, const FilterState<float>& start,
                       std::span<const LabelledReading> readings);
  /// One market, with other edits of its readings in each lane. Writes the fair log-odds after each reading, and
  /// returns the first lane's last state.
  FilterState<float> (*rerun)(const FilterSettings<float>&, const FilterState<float>& start,
                              std::span<const Reading<float>> readings, const RecordLanes<Edit>* edits, Lanes* fair);
};

inline const FilterKernels& filter_kernels() { return chosen<FilterKernels>(); }

}  // namespace pmbip::detail
