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

[[gnu::flatten]] void score(const RecordLanes<FilterSettings>& settings, const Lanes& slopes,
                            const FilterState<float>& start, std::span<const LabelledReading> readings, double* out) {
  const FlushSubnormals flush;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    const FilterSettings<Floats> venue = load(settings, lane);
    FilterState<Floats> state = convert_record<Floats>(start);
    for (const auto& [reading, later_price, weight] : readings) {
      const Update<Floats> found = update(venue, state, convert_record<Floats>(reading));
      const Floats fair = load(slopes, lane) * (state.origin + state.fair());
      const Floats size = xsimd::abs(fair);
      const Floats tail = exp_2(smaller(size, Floats(40.0F)) * static_cast<float>(-kLog2E));
      const Floats cross_entropy = size * if_above(fair, Floats(0.0F), Floats(1 - later_price), Floats(later_price)) +
                                   log_2(1.0F + tail) * static_cast<float>(kLn2);
      accumulate(found.log_size_density - weight * cross_entropy, 1, out + lane);
    }
  }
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
