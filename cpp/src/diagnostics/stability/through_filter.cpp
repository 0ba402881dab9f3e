#include "diagnostics/stability/through_filter.hpp"

#include <algorithm>
#include <cmath>

#include "kernel/filter_kernels.hpp"
#include "kernel/sampler_kernels.hpp"
#include "kernel/stability_kernels.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

/// A long history is cut into stretches of this many readings, which fill the lanes and bound the memory.
constexpr std::size_t kStretch = 2048;
/// Each stretch reads on until the filter's running means have forgotten it, to a factor of e^-10.
constexpr auto kOverlap = static_cast<std::size_t>(10 * shape::kMemory);

FilterSettings<float> narrow_settings(const FairPriceFilter& filter) {
  return convert_record<float>(settings_of(filter));
}

/// One market's part of chain_filter.
class Chain {
 public:
  /// log BF is linearised as a weighted sum of the fair log-odds. Each ends one fair move and starts the next.
  explicit Chain(std::span<const Sensitivity> by_fair) : weights_(by_fair.size()), effects_(by_fair.size()) {
    for (std::size_t t = 0; t < by_fair.size(); ++t) {
      weights_[t] = static_cast<float>(by_fair[t].by_move - (t + 1 < by_fair.size() ? by_fair[t + 1].by_move : 0));
    }
  }

  /// Those with no weight have no effect, and are left out.
  void add_stretches(const FilterSettings<float>& settings, const Readings& readings, std::vector<Stretch>& stretches) {
    FilterState<float> state = readings.start;
    for (std::size_t first = 0; first < readings.size(); first += kStretch) {
      const std::span<const Reading<float>> rest = std::span(readings.values).subspan(first);
      const std::span<const float> weights(&weights_[first], std::min(rest.size(), kStretch + kOverlap));
      if (std::ranges::any_of(weights, [](float weight) { return weight != 0; })) {
        stretches.push_back({state, rest.first(weights.size()), weights.data(),
                             std::span(effects_).subspan(first, std::min(rest.size(), kStretch))});
      }
      if (rest.size() <= kStretch) break;
      state = stability_kernels().run_copies(settings, state, rest.first(kStretch), 1, nullptr, nullptr, nullptr);
    }
  }

  void finish(const Readings& readings, std::span<Sensitivity> out) const {
    double by_move = 0;
    for (std::size_t t = out.size(); t-- > 0;) {
      Sensitivity& period = out[t];
      const ReadingEffect& effect = effects_[t];
      const double curvature = period.influence - period.by_move * period.move;  // of log BF in this fair move
      const std::size_t not_rerun = t + 1 + kRerunReadings;
      by_move += effect.by_price;
      period.move = readings.move(t);
      period.by_move = by_move;
      period.by_price = effect.by_price;
      period.by_volume += effect.by_volume;
      period.influence =
          curvature - effect.without_move + (not_rerun < out.size() ? period.move * out[not_rerun].by_move : 0);
      period.print_influence = -effect.without_print;
    }
  }

 private:
  std::vector<float> weights_;
  std::vector<ReadingEffect> effects_;
};

std::vector<Period> fair_periods(const Model& model, const History& history, const Readings& readings,
                                 std::span<const Lanes> fair, std::span<const Lanes> volume_factors, std::size_t lane) {
  const Bars bars(history, model.spec().covariates);
  Preparer preparer(model.spec().preparation, Bar{.log_odds = readings.first_log_odds});
  std::vector<Period> periods;
  for (std::size_t t = 0; t < readings.size(); ++t) {
    Bar bar = bars.at(readings.bar[t], readings.first_log_odds + fair[t][lane]);
    if (bar.volume && !volume_factors.empty()) *bar.volume *= volume_factors[t][lane];
    periods.push_back(preparer.push_every(bar));
  }
  return periods;
}

/// Normal noise of this size in every lane but the first.
std::vector<Lanes> noise(std::size_t count, double size, std::uint64_t key) {
  std::vector<Lanes> values(count);
  sampler_kernels().normals(key, values.size(), values.data());
  for (Lanes& lanes : values) {
    for (float& value : lanes) value *= static_cast<float>(size);
    lanes[0] = 0;
  }
  return values;
}

}  // namespace

void chain_filter(const FairPriceFilter& filter, std::span<const Readings> markets,
                  std::span<std::vector<Sensitivity>> sensitivities, Team& team) {
  const FilterSettings<float> settings = narrow_settings(filter);
  std::vector<Chain> chains(sensitivities.begin(), sensitivities.end());
  std::vector<Stretch> stretches;
  for (std::size_t i = 0; i < markets.size(); ++i) chains[i].add_stretches(settings, markets[i], stretches);
  std::ranges::sort(stretches, std::greater{}, [](const Stretch& stretch) { return stretch.readings.size(); });
  constexpr std::size_t kAtOnce = 16 * kLanes;
  for (std::size_t first = 0; first < stretches.size(); first += kAtOnce) {
    stability_kernels().effects(settings,
                                std::span(stretches).subspan(first, std::min(kAtOnce, stretches.size() - first)));
    team.check();
  }
  for (std::size_t i = 0; i < markets.size(); ++i) chains[i].finish(markets[i], sensitivities[i]);
}

NoisyCopies::NoisyCopies(const FairPriceFilter& filter, const Readings& readings, const StabilityOptions& options,
                         std::size_t copies, std::uint64_t key)
    : readings_(readings), fair_(readings.size()) {
  std::vector<Lanes> shifts = noise(readings.size(), options.noise, derive(key, 0));
  for (std::size_t t = 1; t < shifts.size(); ++t) {
    std::ranges::transform(shifts[t], shifts[t - 1], shifts[t].begin(), std::plus{});
  }
  if (options.volume_noise > 0) volume_factors_ = noise(readings.size(), options.volume_noise, derive(key, 1));
  for (Lanes& lanes : volume_factors_) {
    for (float& value : lanes) value = std::exp(std::min(value, 30.0F));
  }
  stability_kernels().run_copies(narrow_settings(filter), readings.start, readings.values, copies + 1, shifts.data(),
                                 volume_factors_.empty() ? nullptr : volume_factors_.data(), fair_.data());
}

std::array<Lanes, 2> NoisyCopies::changes() const {
  Lanes offset{};
  Lanes apart{};
  for (const Lanes& fair : fair_) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const float next = fair[lane] - fair[0];
      apart[lane] += std::abs(next - offset[lane]);
      offset[lane] = next;
    }
  }
  return {offset, apart};
}

std::vector<Period> NoisyCopies::periods(const Model& model, const History& history, std::size_t lane) const {
  return fair_periods(model, history, readings_, fair_, volume_factors_, lane);
}

std::vector<Period> periods_without(const Model& model, const History& history, Readings readings, Window window,
                                    LeftOut what) {
  const auto first = std::ranges::lower_bound(readings.bar, window.start) - readings.bar.begin();
  const auto next = std::ranges::lower_bound(readings.bar, window.stop) - readings.bar.begin();
  double moves = 0;
  for (auto t = first; t < next && what == LeftOut::moves; ++t) moves += readings.move(t);
  for (auto t = first; t < next && next < std::ssize(readings); ++t) {
    readings.values[next].elapsed += readings.values[t].elapsed;
  }
  for (auto t = next; t < std::ssize(readings); ++t) readings.values[t].log_odds -= static_cast<float>(moves);
  readings.values.erase(readings.values.begin() + first, readings.values.begin() + next);
  readings.bar.erase(readings.bar.begin() + first, readings.bar.begin() + next);

  std::vector<Lanes> fair(readings.size());
  stability_kernels().run_copies(narrow_settings(model.spec().filter), readings.start, readings.values, 1, nullptr,
                                 nullptr, fair.data());
  return fair_periods(model, history, readings, fair, {}, 0);
}

}  // namespace pmbip::detail
