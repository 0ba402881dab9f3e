#include "diagnostics/ranges/support.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "paper/model/layout.hpp"

namespace pmbip::detail {
namespace {

/// The parameters at each latent coordinate's mean, moved by so many of its standard deviations.
std::vector<double> shifted(const Model& stated, const std::optional<Population>& population, double deviations) {
  std::vector<double> z(stated.dimension(), deviations);
  for (std::size_t i = 0; population && i < z.size(); ++i) {
    const std::size_t columns = population->factor.size() / z.size();
    const auto row = std::span(population->factor).subspan(i * columns, columns);
    const double spread = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    z[i] = std::clamp(population->mean[i] + deviations * spread, -kLargest, kLargest);
  }
  return stated.parameters_at(z, 1);
}

Box ranges(const Model& model, bool cut_tails) {
  const Layout& layout = model.layout();
  const auto& population = model.spec().population;
  const Model stated = population ? model.with_population(std::nullopt) : model;
  const std::vector<double> low = shifted(stated, population, -kPlausibleDeviations);
  const std::vector<double> high = shifted(stated, population, kPlausibleDeviations);
  const auto types = static_cast<std::ptrdiff_t>(layout.types.size());
  const bool omega_is_known = std::equal(low.begin(), low.begin() + types, high.begin());
  Box box;
  for (std::size_t row = 0; row < layout.rows(); ++row) {
    const Prior& prior = layout.priors[row];
    const bool has_tails = population || prior.kind == Prior::Kind::truncated_normal;
    const bool narrowed =
        row < layout.types.size() ? omega_is_known : low[row] == high[row] || (cut_tails && has_tails);
    box.push_back(narrowed ? hull(low[row], high[row]) : Interval(prior.lower, prior.upper));
  }
  return box;
}

}  // namespace

Box support(const Model& model) { return ranges(model, false); }

Box plausible_support(const Model& model) { return ranges(model, true); }

bool contains(const Box& box, std::span<const double> theta) {
  // Parameters that came through the single-precision transform may miss a known value by its rounding.
  return std::ranges::equal(box, theta, [](const Interval& range, double value) {
    return std::abs(value - std::clamp(value, range.lower, range.upper)) <= 1e-6 * std::abs(value);
  });
}

std::vector<std::size_t> threshold_rows(const Layout& model) {
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < model.rows(); ++row) {
    if (model.domains[row].role == Role::threshold) rows.push_back(row);
  }
  return rows;
}

}  // namespace pmbip::detail
