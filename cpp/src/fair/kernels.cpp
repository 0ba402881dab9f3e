#include "fair/kernels.hpp"

#include "simd/simd.hpp"

namespace pmbip::detail {
namespace {

[[gnu::flatten]] void advance(const FilterSettings<float>& settings, const FilterWindow& window,
                              RecordLanes<FilterState>& states, double* log_density) {
  const FlushSubnormals flush;
  const auto venue = convert_record<Floats>(settings);
  for (std::size_t lane = 0; lane < window.markets; lane += kWidth) {
    FilterState<Floats> state = load(states, lane);
    for (std::size_t t = 0; t < window.readings.size(); ++t) {
      const auto is_real = load(window.counts, lane) > Floats(static_cast<float>(t));
      const Reading<Floats> reading =
          select(is_real, load(window.readings[t], lane), idle_reading(state, Floats(0.0F)));
      accumulate(update(venue, state, reading).log_density, 1, log_density + lane);
      if (window.states != nullptr) store(state, window.states[t], lane);
    }
    store(state, states, lane);
  }
}

/// Adds the outer product of each lane's difference from lane kSearched.
void add_outer_product(const Lanes& values, float weight, std::array<Lanes, kSearched>& sums) {
  for (std::size_t lane = 0; lane < kSearched; lane += kWidth) {
    const Floats changes = weight * (load(values, lane) - values[kSearched]);
    for (std::size_t i = 0; i < kSearched; ++i)
      store(load(sums[i], lane) + (values[i] - values[kSearched]) * changes, sums[i], lane);
  }
}

[[gnu::flatten]] FilterScore score(const RecordLanes<FilterSettings>& settings, const Lanes& slopes,
                                   const FilterState<float>& start, std::span<const LabelledReading> readings) {
  constexpr std::size_t kStretch = 32;
  const FlushSubnormals flush;
  FilterScore found;
  std::array<FilterState<Floats>, kSearched / kWidth + 1> states;
  states.fill(convert_record<Floats>(start));
  std::array<Lanes, kStretch> densities, fairs, variances;
  for (; !readings.empty(); readings = readings.subspan(std::min(kStretch, readings.size()))) {
    const std::size_t count = std::min(kStretch, readings.size());
    for (std::size_t lane = 0; lane <= kSearched; lane += kWidth) {
      const FilterSettings<Floats> venue = load(settings, lane);
      FilterState<Floats> state = states[lane / kWidth];
      for (std::size_t t = 0; t < count; ++t) {
        const auto& [reading, later_price, weight] = readings[t];
        const Floats density = update(venue, state, convert_record<Floats>(reading)).log_size_density;
        const Floats fair = load(slopes, lane) * (state.origin + state.fair());
        const Floats size = xsimd::abs(fair);
        const Floats tail = exp_2(smaller(size, Floats(40.0F)) * static_cast<float>(-kLog2E));
        const Floats cross_entropy = size * if_above(fair, Floats(0.0F), Floats(1 - later_price), Floats(later_price)) +
                                     log_2(1.0F + tail) * static_cast<float>(kLn2);
        accumulate(density - weight * cross_entropy, 1, found.values.data() + lane);
        store(density, densities[t], lane);
        store(fair, fairs[t], lane);
        store(weight * tail / square(1.0F + tail), variances[t], lane);
      }
      states[lane / kWidth] = state;
    }
    for (std::size_t t = 0; t < count; ++t) {
      add_outer_product(densities[t], 1, found.information);
      add_outer_product(fairs[t], variances[t][kSearched], found.information);
    }
  }
  return found;
}

[[gnu::flatten]] FilterState<float> rerun(const FilterSettings<float>& settings, const FilterState<float>& start,
                                          std::span<const Reading<float>> readings, const RecordLanes<Edit>* edits,
                                          Lanes* fair) {
  const FlushSubnormals flush;
  const auto venue = convert_record<Floats>(settings);
  RecordLanes<FilterState> last;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    FilterState<Floats> state = convert_record<Floats>(start);
    for (std::size_t t = 0; t < readings.size(); ++t) {
      const Edit<Floats> edit = load(edits[t], lane);
      Reading<Floats> reading = convert_record<Floats>(readings[t]);
      reading.log_odds += edit.shift;
      reading.volume += edit.extra_volume * larger(reading.volume, Floats(0.0F));
      update(venue, state, select(edit.left_out > Floats(0.0F), idle_reading(state, reading.elapsed), reading));
      store(state.fair(), fair[t], lane);
    }
    store(state, last, lane);
  }
  return last.get(0);
}

}  // namespace

template <>
const FilterKernels& table_for<FilterKernels, Isa::PMBIP_ISA>() {
  static constexpr FilterKernels kTable{.name = PMBIP_ISA_NAME, .advance = advance, .score = score, .rerun = rerun};
  return kTable;
}

}  // namespace pmbip::detail
