#include "paper/market/solve.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

#include "support/random.hpp"

namespace pmbip::detail {
namespace {

/// Markets get independent streams, wherever they stand in a batch.
std::uint64_t history_seed(std::uint64_t seed, Periods periods) {
  for (const FastPeriod& period : periods) {
    const std::uint64_t size = std::bit_cast<std::uint32_t>(std::abs(period.move));
    seed = derive(seed, size << 32U | std::bit_cast<std::uint32_t>(period.volume));
  }
  return seed;
}

/// The period as it is once YES and NO change places.
FastPeriod mirror_image(const Layout& model, const FastPeriod& period) {
  Fields<float> values = to_fields(period);
  for (std::size_t field = 0; field < kFields; ++field) values[field] *= has(model.signed_fields, field) ? -1.0F : 1.0F;
  return from_fields(values);
}

/// With no period the posterior is the prior; with no free parameter it is one point.
Marginals solve_exactly(const Model& model, std::span<const Period> periods, const Options& options, Sample* sample) {
  if (sample != nullptr) {
    Draws points(model.dimension(), model.dimension() == 0 ? 1 : options.n_particles);
    for (std::size_t block = 0; block < points.blocks(); ++block) {
      sampler_kernels().normals(derive(options.seed, block), points.rows(), points.block(block));
    }
    sample->fill({points, std::vector(points.size(), 1 / static_cast<float>(points.size()))});
  }
  return periods.empty() ? Marginals{} : solve_at(model.layout(), model.parameters_at({}, 1), periods);
}

}  // namespace

Marginals solve_at(const Layout& model, std::span<const double> theta, std::span<const Period> periods) {
  std::array<double, 2> log_m{};
  kernels().exact_log_likelihoods(model, theta.data(), periods, &log_m[1], &log_m[0]);
  return {.log_m = log_m, .elbo = log_m, .evaluations = 2 * periods.size()};
}

Marginals solve(const Model& model, std::span<const Period> periods, const Options& options, Team& team,
                Sample* sample) {
  if (periods.empty() || model.dimension() == 0) return solve_exactly(model, periods, options, sample);
  // Under a symmetric model, of a history and its mirror image the one that first moves up is solved, so that the two
  // get exactly opposite answers.
  const Layout& layout = model.layout();
  std::vector<FastPeriod> fast = narrow(periods);
  const auto first_move = std::ranges::find_if(fast, [](const FastPeriod& period) { return period.move != 0; });
  const bool flat = first_move == fast.end();
  const bool mirrored = layout.symmetric && !flat && first_move->move < 0;
  if (mirrored) {
    for (FastPeriod& period : fast) period = mirror_image(layout, period);
  }
  const MarketTarget target(layout, fast);
  Marginals marginals = run_method({target, options, history_seed(options.seed, fast), team}, sample);
  if (mirrored) {
    for (auto* pair : {&marginals.log_m, &marginals.log_m_se, &marginals.elbo}) std::ranges::reverse(*pair);
    if (sample != nullptr) std::ranges::reverse(*sample);
  }
  const auto is_own_image = [&](const FastPeriod& period) {
    return to_fields(period) == to_fields(mirror_image(layout, period));
  };
  if (layout.symmetric && flat && std::ranges::all_of(fast, is_own_image)) {
    marginals.log_m[0] = marginals.log_m[1];
    marginals.log_bf_se = 0;
  }
  return marginals;
}

}  // namespace pmbip::detail
