// Compiled once for each instruction set, as kernels.cpp is.
#include "kernel/stability_kernels.hpp"

#include <utility>

#include "kernel/interleaved.hpp"
#include "kernel/reverse_step.hpp"

namespace pmbip::detail {
namespace {

using State = FilterState<Floats>;
/// The filter without a print, and without its move.
using Both = Interleaved<Floats, 2>;

/// The record whose lane i is of_lane(i).
template <template <class> class Record, class OfLane>
Record<Floats> gather(const OfLane& of_lane) {
  RecordLanes<Record> lanes;
  for (std::size_t lane = 0; lane < kWidth; ++lane) lanes.set(lane, of_lane(lane));
  return load_record(lanes, 0);
}

[[gnu::flatten, gnu::noinline]] void step(const FilterSettings<Floats>& venue, State& state, Reading<Floats> reading) {
  reading.odds = Floats(1.0F);
  update(venue, state, reading);
}

/// Up to kWidth stretches, a reading at a time. Past its end a lane has no weight, so what it reads does not matter.
class Pass {
 public:
  explicit Pass(const FilterSettings<float>& settings)
      : venue_(convert_record<Floats>(settings)), both_(convert_record<Both>(venue_)), step_back_(venue_) {}

  void run(std::span<const Stretch> stretches) {
    std::size_t length = 0;
    std::size_t wanted = 0;
    for (const Stretch& stretch : stretches) {
      length = std::max(length, stretch.readings.size());
      wanted = std::max(wanted, stretch.effects.size());
    }
    forward(stretches, length);
    backward();
    for (std::size_t t = 0; t < wanted; ++t) {
      const Both changes = without(t);
      std::array<Lanes, 4> found;
      store(steps_[t].adjoint.log_odds, found[0], 0);
      store(steps_[t].adjoint.volume, found[1], 0);
      store(changes.at[0], found[2], 0);
      store(changes.at[1], found[3], 0);
      for (std::size_t lane = 0; lane < stretches.size(); ++lane) {
        if (t >= stretches[lane].effects.size()) continue;
        stretches[lane].effects[t] = {found[0][lane], found[1][lane], found[2][lane], found[3][lane]};
      }
    }
  }

 private:
  struct Step {
    State before;
    Reading<Floats> reading;
    Floats weight;
    Adjoint adjoint;
  };

  /// Leaves one more step than there are readings, for the last state.
  void forward(std::span<const Stretch> stretches, std::size_t length) {
    const auto of_lane = [&](std::size_t lane) -> const Stretch& {
      return stretches[std::min(lane, stretches.size() - 1)];
    };
    steps_.resize(length + 1);
    State state = gather<FilterState>([&](std::size_t lane) { return of_lane(lane).start; });
    for (std::size_t t = 0; t < length; ++t) {
      Lanes weights;
      steps_[t].reading = gather<Reading>([&](std::size_t lane) {
        const Stretch& stretch = of_lane(lane);
        weights[lane] = t < stretch.readings.size() ? stretch.weights[t] : 0;
        return stretch.readings[std::min(t, stretch.readings.size() - 1)];
      });
      steps_[t].weight = load(weights, 0);
      steps_[t].before = state;
      step(venue_, state, steps_[t].reading);
    }
    steps_[length].before = state;
  }

  void backward() {
    steps_.back().adjoint.state = convert_record<Floats>(FilterState<float>{});
    for (std::size_t t = steps_.size() - 1; t-- > 0;) {
      State later = steps_[t + 1].adjoint.state;
      later.fair += steps_[t].weight;
      steps_[t].adjoint = step_back_(steps_[t].before, steps_[t].reading, later);
    }
  }

  /// The changes in the weighted sum if reading t is left out.
  [[nodiscard, gnu::flatten, gnu::noinline]] Both without(std::size_t t) const {
    const std::size_t end = std::min(t + 1 + kRerunReadings, steps_.size() - 1);
    Both shift(0.0);
    shift.at[1] = steps_[t].reading.log_odds - steps_[t].before.reading;
    Both waited = steps_[t].reading.elapsed;
    auto state = convert_record<Both>(steps_[t].before);
    Both change = steps_[t].weight * (steps_[t].before.fair - steps_[t + 1].before.fair);
    for (std::size_t next = t + 1; next < end; ++next) {
      auto reading = convert_record<Both>(steps_[next].reading);
      reading.odds = 1.0;
      reading.log_odds = reading.log_odds - shift;
      reading.elapsed = reading.elapsed + std::exchange(waited, 0.0);
      update(both_, state, reading);
      change = change + Both(steps_[next].weight) * (state.fair - Both(steps_[next + 1].before.fair));
    }
    const auto changed = std::bit_cast<Members<Both>>(state);
    const auto kept = std::bit_cast<Members<Floats>>(steps_[end].before);
    const auto slopes = std::bit_cast<Members<Floats>>(steps_[end].adjoint.state);
    for (std::size_t i = 0; i < slopes.size(); ++i) change = change + Both(slopes[i]) * (changed[i] - Both(kept[i]));
    return change;
  }

  FilterSettings<Floats> venue_;
  FilterSettings<Both> both_;
  ReverseStep step_back_;
  std::vector<Step> steps_;
};

void effects(const FilterSettings<float>& settings, std::span<const Stretch> stretches) {
  const FlushSubnormals flush;
  Pass pass(settings);
  for (std::size_t first = 0; first < stretches.size(); first += kWidth) {
    pass.run(stretches.subspan(first, std::min(kWidth, stretches.size() - first)));
  }
}

FilterState<float> run_copies(const FilterSettings<float>& settings, const FilterState<float>& start,
                              std::span<const Reading<float>> readings, std::size_t copies, const Lanes* shifts,
                              const Lanes* volume_factors, Lanes* fair) {
  const FlushSubnormals flush;
  const auto venue = convert_record<Floats>(settings);
  Members<float> last{};
  for (std::size_t lane = 0; lane < copies; lane += kWidth) {
    State state = convert_record<Floats>(start);
    for (std::size_t t = 0; t < readings.size(); ++t) {
      auto reading = convert_record<Floats>(readings[t]);
      if (shifts != nullptr) reading.log_odds += load(shifts[t], lane);
      if (volume_factors != nullptr && readings[t].volume > 0) reading.volume *= load(volume_factors[t], lane);
      step(venue, state, reading);
      if (fair != nullptr) store(state.fair, fair[t], lane);
    }
    const auto members = std::bit_cast<Members<Floats>>(state);
    for (std::size_t i = 0; lane == 0 && i < last.size(); ++i) last[i] = members[i].get(0);
  }
  return std::bit_cast<FilterState<float>>(last);
}

}  // namespace

namespace PMBIP_ISA {
extern const StabilityKernels kStabilityTable;
constinit const StabilityKernels kStabilityTable{.name = PMBIP_ISA_NAME, .effects = effects, .run_copies = run_copies};
}  // namespace PMBIP_ISA

}  // namespace pmbip::detail
