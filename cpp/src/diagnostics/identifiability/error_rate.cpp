#include "diagnostics/identifiability/error_rate.hpp"

#include <algorithm>
#include <cmath>

#include "paper/market/solve.hpp"
#include "paper/model/laws.hpp"

namespace pmbip::detail {
namespace {

struct Errors {
  std::size_t horizon;
  double rate = 0;
  double expected = 0;
};

/// A longer horizon continues the same histories, so that rates at two horizons differ by little noise.
Errors errors_at(std::size_t horizon, const DrawEvidence& draw, std::size_t periods, std::size_t count,
                 std::uint64_t seed, Team& team) {
  std::vector<double> toward_truth(count);
  team.split(count, 100 * block_nanoseconds(horizon), [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      Random random(derive(seed, i));
      // A run shorter than the design starts anywhere in it, so that each period counts alike.
      toward_truth[i] = draw(i * periods / count, horizon, random);
      team.check();
    }
  });
  Errors errors{horizon};
  for (const double log_bf : toward_truth) {
    errors.rate += (log_bf == 0 ? 0.5 : log_bf < 0 ? 1 : 0) / static_cast<double>(count);
    errors.expected += sigmoid(-log_bf) / static_cast<double>(count);
  }
  return errors;
}

}  // namespace

DrawEvidence draw_from_types(const Truth& truth, std::span<const Period> design, const Options& options, Team& team) {
  return [&, design](std::size_t first, std::size_t horizon, Random& random) {
    const Layout& model = truth.model.layout();
    std::vector<TypeLaw> laws(model.types.size());
    std::vector<Period> periods(horizon);
    for (std::size_t t = 0; t < horizon; ++t) {
      periods[t] = design[(first + t) % design.size()];
      type_laws_at(model, truth.theta, periods[t], laws);
      periods[t].move = draw_move(model, truth.theta, laws, truth.outcome, random);
    }
    const Marginals marginals = solve(truth.model, periods, options, team);
    return marginals.log_m[truth.outcome] - marginals.log_m[1 - truth.outcome];
  };
}

void simulate_error(const DrawEvidence& draw, std::size_t periods, const GapOptions& gap_options, std::uint64_t seed,
                    Separation& separation, Team& team) {
  const auto count = static_cast<double>(gap_options.n_simulations);
  const auto at = [&](std::size_t horizon) {
    return errors_at(horizon, draw, periods, gap_options.n_simulations, seed, team);
  };
  Errors shorter = at(periods);
  Errors longer = shorter;
  separation.error_rate = shorter.rate;
  separation.expected_error = shorter.expected;
  // With one more error and one more success, a rate of 0 does not claim to be exact.
  const double smoothed = (shorter.rate * count + 1) / (count + 2);
  separation.error_rate_se = std::sqrt(smoothed * (1 - smoothed) / count);

  // Halves or doubles the horizon until it brackets the target. Without a drift no horizon does.
  const double target = gap_options.target_error;
  separation.periods_needed = HUGE_VAL;
  if (separation.kl_at_truth == 0) return;
  while (shorter.rate <= target) {
    longer = std::exchange(shorter, shorter.horizon == 1 ? Errors{0, 0.5} : at(shorter.horizon / 2));
  }
  while (longer.rate > target) {
    if (longer.horizon >= gap_options.max_periods) return;
    shorter = std::exchange(longer, at(std::min(2 * longer.horizon, gap_options.max_periods)));
  }
  // The error falls about exponentially.
  const double share =
      std::log(shorter.rate / target) / std::log(shorter.rate / std::max(longer.rate, std::min(0.5 / count, target)));
  separation.periods_needed =
      std::ceil(std::lerp(static_cast<double>(shorter.horizon), static_cast<double>(longer.horizon), share));
}

}  // namespace pmbip::detail
