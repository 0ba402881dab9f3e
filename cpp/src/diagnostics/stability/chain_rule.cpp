#include "diagnostics/stability/chain_rule.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace pmbip::detail {
namespace {

constexpr double kRelativeStep = 1e-6;
constexpr double kLeastSize = 1e-2;

using Numbers = std::array<double, sizeof(Preparer::State) / sizeof(double)>;

/// What one period makes of the preparer's state and a move: its covariates, and the next state.
struct Step {
  std::optional<Period> period;
  Numbers next;

  Step(const Preparation& preparation, const Numbers& state, double move, Bar bar) {
    Preparer preparer(preparation, std::bit_cast<Preparer::State>(state));
    bar.log_odds = preparer.state().log_odds + move;
    period = preparer.push(bar);
    next = std::bit_cast<Numbers>(preparer.state());
  }
};

/// The preparer as each period found it.
std::vector<Preparer> preparers_before(const Preparation& preparation, const History& history,
                                       const Prepared& prepared) {
  std::vector<Preparer> preparers;
  preparers.reserve(prepared.bar.size());
  const Bars bars(history, {});
  Preparation skipping = preparation;
  skipping.skip_flat = true;
  Preparer preparer(skipping, Bar{.log_odds = prepared.first_log_odds});
  for (std::size_t bar = 1; preparers.size() < prepared.bar.size(); ++bar) {
    const std::size_t t = preparers.size();
    if (bar == prepared.bar[t]) {
      preparers.push_back(preparer);
      preparer.push_every(bars.at(bar, preparer.state().log_odds + prepared.periods[t].move));
    } else {
      preparer.push(bars.at(bar, preparer.state().log_odds));
    }
  }
  return preparers;
}

}  // namespace

// Backward through the periods, carrying the derivative of log BF by the preparer's state. Each period's own
// derivatives are central differences, so the preparation's formulas are not repeated here.
void chain_moves(const Layout& model, const History& history, const Prepared& prepared,
                 std::span<const Fields<double>> slopes, std::span<Sensitivity> out, Team& team) {
  for (std::size_t t = 0; t < out.size(); ++t) out[t].by_move = slopes[t][kMoveField];
  if (!model.dynamic) return;
  const Bars bars(history, {});
  const std::vector<Preparer> preparers = preparers_before(model.spec.preparation, history, prepared);
  Numbers by_next{};
  for (std::size_t t = out.size(); t-- > 0;) {
    auto state = std::bit_cast<Numbers>(preparers[t].state());
    double move = prepared.periods[t].move;
    const Bar bar = bars[prepared.bar[t]];
    const auto derivative = [&](double& input) {
      const double middle = input;
      const double step = kRelativeStep * std::max(std::abs(middle), kLeastSize);
      input = middle + step;
      const Step above(model.spec.preparation, state, move, bar);
      input = middle - step;
      const Step below(model.spec.preparation, state, move, bar);
      input = middle;
      if (!above.period || !below.period) return 0.0;
      double rise = 0;
      for (std::size_t field = 0; field < kBuiltIn.size(); ++field) {
        rise += slopes[t][field] * (to_fields(*above.period)[field] - to_fields(*below.period)[field]);
      }
      for (std::size_t i = 0; i < by_next.size(); ++i) rise += by_next[i] * (above.next[i] - below.next[i]);
      return std::isfinite(rise) ? rise / (2 * step) : 0.0;
    };
    out[t].by_move = derivative(move);
    Numbers by_state{};
    std::ranges::transform(state, by_state.begin(), derivative);
    by_next = by_state;
    if (t % 1024 == 0) team.check();
  }
}

// A relative volume is v * count / total over the traded bars so far, so each volume lowers all later ones.
void chain_volumes(const Layout& model, const History& history, const Prepared& prepared,
                   std::span<const Fields<double>> slopes, std::span<Sensitivity> out) {
  if (history.volume.empty()) return;
  for (std::size_t t = 0; t < out.size(); ++t) out[t].by_volume = slopes[t][kVolumeField];
  if (!model.spec.preparation.relative_volume) return;
  std::vector<double> by_total(out.size(), 0);
  double total = 0;
  double count = 0;
  for (std::size_t t = 0, bar = 1; t < out.size(); ++bar) {
    const double volume = history.volume_at(bar).value_or(0);
    total += volume;
    count += volume > 0 ? 1 : 0;
    if (bar != prepared.bar[t]) continue;
    if (total > 0) by_total[t] = -out[t].by_volume * prepared.periods[t].volume / total;
    out[t].by_volume *= total > 0 ? count / total : 0;
    ++t;
  }
  double later = 0;
  for (std::size_t t = out.size(); t-- > 0;) {
    later += by_total[t];
    out[t].by_volume += later;
  }
}

}  // namespace pmbip::detail
