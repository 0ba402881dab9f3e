// Under the fair-price model, the filter is run again on the changed readings, with another change in each SIMD lane.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "diagnostics/stability/edits.hpp"
#include "paper/kernel/sampler_kernels.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

/// After a change to one reading, the filter is run over at least this many more. It has then all but forgotten.
constexpr std::size_t kRerunReadings = 32;
// The steps of the finite differences: in log-odds, and as a share of the volume.
constexpr float kPriceStep = 1e-3F;
constexpr float kVolumeStep = 1e-2F;
/// log BF is taken as linear in the fair moves, which fails where a large move changes its type. So this many of the
/// largest are left out one by one.
constexpr std::size_t kLargestMoves = 16;

using EditLanes = std::vector<RecordLanes<Edit>>;

class FairEdits final : public Edits {
 public:
  FairEdits(const Model& model, const History& history)
      : model_(model),
        history_(history),
        settings_(convert_record<float>(settings_of(model.spec().filter))),
        readings_(model.spec().filter, history) {}

  void perturb(const StabilityOptions& options, std::uint64_t seed, Team& /*team*/, const Use& use) const override {
    for (std::size_t done = 0; done < options.n_perturbations; done += kLanes) {
      EditLanes edits(readings_.size());
      std::vector<Lanes> normals(2 * edits.size());
      sampler_kernels().normals(derive(seed, done), normals.size(), normals.data());
      const std::size_t copies = std::min(kLanes, options.n_perturbations - done);
      for (std::size_t lane = 0; lane < copies; ++lane) {
        Edit<float> edit;
        for (std::size_t t = 0; t < edits.size(); ++t) {
          edit.shift += static_cast<float>(options.noise) * normals[2 * t][lane];
          if (options.volume_noise > 0)
            edit.extra_volume =
                static_cast<float>(std::expm1(std::min(options.volume_noise * normals[2 * t + 1][lane], 30.0)));
          edits[t].set(lane, edit);
        }
      }
      const std::vector<Lanes> fair = rerun(readings_.start.filter, 0, edits);
      for (std::size_t lane = 0; lane < copies; ++lane) use(periods_of(edits, fair, lane));
    }
  }

  [[nodiscard]] std::vector<Period> without(std::size_t first, std::size_t next) const override {
    double moves = 0;
    for (std::size_t t = first; t < next; ++t) moves += readings_.move(t);
    return leave_out(first, next, moves);
  }

  void trace_to_prices(SampledPosterior& posterior, std::vector<Sensitivity>& periods) const override {
    trace_linearly(periods, posterior.team);
    if (posterior.tilt) return;
    std::vector<std::size_t> order(periods.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    std::ranges::stable_sort(order, std::greater{}, [&](std::size_t t) { return std::abs(periods[t].move); });
    for (const std::size_t t : std::span(order).first(std::min(kLargestMoves, order.size()))) {
      periods[t].influence = -posterior.shift_to(without(t, t + 1)).change;
      periods[t].print_influence = -posterior.shift_to(leave_out(t, t + 1, 0)).change;
      posterior.team.check();
    }
  }

 private:
  /// The fair log-odds after as many readings, from `first` on, as there are edits.
  [[nodiscard]] std::vector<Lanes> rerun(const FilterState<float>& before, std::size_t first,
                                         const EditLanes& edits) const {
    std::vector<Lanes> fair(edits.size());
    filter_kernels().rerun(settings_, before, std::span(readings_.values).subspan(first, edits.size()), edits.data(),
                           fair.data());
    return fair;
  }

  [[nodiscard]] std::vector<Period> periods_of(const EditLanes& edits, std::span<const Lanes> fair,
                                               std::size_t lane) const {
    const double origin = readings_.start.reader.first_log_odds;
    const Bars bars(history_, model_.spec().covariates);
    Preparer preparer(model_.spec().preparation, Bar{.log_odds = origin});
    std::vector<Period> periods;
    periods.reserve(edits.size());
    for (std::size_t t = 0; t < edits.size(); ++t) {
      const Edit<float> edit = edits[t].get(lane);
      Bar bar = bars.at(readings_.bar[t], origin + fair[t][lane]);
      if (bar.volume) *bar.volume *= 1 + edit.extra_volume;
      if (edit.left_out == 0) periods.push_back(preparer.push_every(bar));
    }
    return periods;
  }

  [[nodiscard]] std::vector<Period> leave_out(std::size_t first, std::size_t next, double moves) const {
    EditLanes edits(readings_.size());
    for (std::size_t t = first; t < edits.size(); ++t)
      edits[t].set(0, {.shift = static_cast<float>(-moves), .left_out = t < next ? 1.0F : 0.0F});
    return periods_of(edits, rerun(readings_.start.filter, 0, edits), 0);
  }

  /// log BF is linearised as a weighted sum of the fair log-odds, each of which ends one fair move and starts the next.
  /// The readings are taken a block at a time, with one of them changed in each lane.
  void trace_linearly(std::vector<Sensitivity>& periods, Team& team) const {
    const std::size_t count = periods.size();
    std::vector<double> by_fair_move(count + 1);
    std::ranges::transform(periods, by_fair_move.begin(), &Sensitivity::by_move);
    std::vector<FilterState<float>> before{readings_.start.filter};
    std::vector<Lanes> unchanged(count);
    const EditLanes none(kLanes);
    for (std::size_t first = 0; first < count; first += kLanes) {
      const auto block = std::span(readings_.values).subspan(first, std::min(kLanes, count - first));
      before.push_back(filter_kernels().rerun(settings_, before.back(), block, none.data(), &unchanged[first]));
    }

    for (std::size_t block = blocks_for(count); block-- > 0; team.check()) {
      const std::size_t first = block * kLanes;
      const std::size_t lanes = std::min(kLanes, count - first);
      const std::size_t end = std::min(first + kLanes + kRerunReadings, count);
      // Under a common tilt only the last fair price has a weight, and an early block is not run again.
      const bool has_weight = std::ranges::any_of(std::span(by_fair_move).subspan(first, end - first),
                                                  [&](double slope) { return slope != by_fair_move[end]; });
      const auto effect = [&](const Edit<float>& at, const auto& later_shift) {
        LaneValues change{};
        for (std::size_t lane = 0; lane < lanes; ++lane) change[lane] = later_shift(first + lane) * by_fair_move[end];
        if (!has_weight) return change;
        EditLanes edits(end - first);
        for (std::size_t lane = 0; lane < lanes; ++lane) {
          edits[lane].set(lane, at);
          const Edit<float> later{.shift = static_cast<float>(later_shift(first + lane))};
          for (std::size_t t = lane + 1; t < edits.size(); ++t) edits[t].set(lane, later);
        }
        for (std::size_t t = first; const Lanes& fair : rerun(before[block], first, edits)) {
          for (std::size_t lane = 0; lane < lanes; ++lane)
            change[lane] += (by_fair_move[t] - by_fair_move[t + 1]) * (fair[lane] - unchanged[t][lane]);
          ++t;
        }
        return change;
      };
      const auto by = [](double shift) { return [shift](std::size_t /*t*/) { return shift; }; };
      const LaneValues raised = effect({.shift = kPriceStep}, by(kPriceStep));
      const LaneValues lowered = effect({.shift = -kPriceStep}, by(-kPriceStep));
      const LaneValues heavier = effect({.extra_volume = kVolumeStep}, by(0));
      const LaneValues without_print = effect({.left_out = 1}, by(0));
      const LaneValues without_move = effect({.left_out = 1}, [&](std::size_t t) { return -readings_.move(t); });
      for (std::size_t lane = 0; lane < lanes; ++lane) {
        Sensitivity& period = periods[first + lane];
        const double curvature = period.influence - period.by_move * period.move;  // of log BF in this fair move
        period.move = readings_.move(first + lane);
        period.by_move = (raised[lane] - lowered[lane]) / (2 * kPriceStep);
        if (period.volume > 0) period.by_volume += heavier[lane] / (kVolumeStep * period.volume);
        period.influence = curvature - without_move[lane];
        period.print_influence = -without_print[lane];
      }
    }
  }

  const Model& model_;
  const History& history_;
  FilterSettings<float> settings_;
  Readings readings_;
};

}  // namespace

std::unique_ptr<Edits> fair_price_edits(const Model& model, const History& history) {
  return std::make_unique<FairEdits>(model, history);
}

}  // namespace pmbip::detail
