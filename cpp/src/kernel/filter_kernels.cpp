// Compiled once for each instruction set, as kernels.cpp is.
#include "kernel/filter_kernels.hpp"

#include "kernel/records.hpp"
#include "kernel/tilts.hpp"

namespace pmbip::detail {
namespace {

[[gnu::flatten]] void advance(const FilterSettings<float>& settings, const FilterWindow& window,
                              RecordLanes<FilterState>& states, double* log_density) {
  const auto& [markets, counts, readings, steps] = window;
  const FlushSubnormals flush;
  const auto venue = convert_record<Floats>(settings);
  for (std::size_t lane = 0; lane < markets; lane += kWidth) {
    FilterState<Floats> state = load_record(states, lane);
    const Floats count = load(counts, lane);
    for (std::size_t t = 0; t < readings.size(); ++t) {
      // Past its count, a lane repeats its last reading with no trade and no time, which changes nothing.
      const auto real = count > Floats(static_cast<float>(t));
      const auto either = [&](const Floats& value, const Floats& otherwise) {
        return xsimd::select(real, value, otherwise);
      };
      const Floats zero(0.0F);
      const Reading<Floats> given = load_record(readings[t], lane);
      const Reading<Floats> reading{either(given.odds, Floats(1.0F)), either(given.log_odds, state.reading),
                                    either(given.volume, zero),       either(given.elapsed, zero),
                                    either(given.quoted, zero),       either(given.spread, zero),
                                    either(given.fresh, zero)};
      const Update<Floats> found = update(venue, state, reading);
      accumulate(found.log_density, 1, log_density + lane);
      if (steps != nullptr) store_record(FilterStep<Floats>{state, found}, steps[t], lane);
    }
    store_record(state, states, lane);
  }
}

[[gnu::flatten]] void score(const RecordLanes<FilterSettings>& settings, const Lanes& slopes,
                            const FilterState<float>& start, std::span<const LabelledReading> readings, double* out) {
  const FlushSubnormals flush;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    const FilterSettings<Floats> venue = load_record(settings, lane);
    FilterState<Floats> state = convert_record<Floats>(start);
    for (const auto& [reading, later_price, weight] : readings) {
      const Update<Floats> found = update(venue, state, convert_record<Floats>(reading));
      const Floats fair = load(slopes, lane) * (state.origin + state.fair);
      const Floats size = xsimd::abs(fair);
      const Floats tail = exp_2(smaller(size, Floats(40.0F)) * static_cast<float>(-kLog2E));
      const Floats cross_entropy = size * if_above(fair, Floats(0.0F), Floats(1 - later_price), Floats(later_price)) +
                                   log_2(1.0F + tail) * static_cast<float>(kLn2);
      accumulate(found.log_size_density - weight * cross_entropy, 1, out + lane);
    }
  }
}

}  // namespace

namespace PMBIP_ISA {
extern const FilterKernels kFilterTable;
constinit const FilterKernels kFilterTable{
    .name = PMBIP_ISA_NAME, .advance = advance, .add_tilts = add_tilts, .score = score};
}  // namespace PMBIP_ISA

}  // namespace pmbip::detail
