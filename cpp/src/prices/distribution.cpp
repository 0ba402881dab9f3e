// The moments, probabilities and quantiles of a later price.
#include <numbers>
#include <optional>
#include <utility>

#include "pmbip/price_forecast.hpp"
#include "prices/grid.hpp"
#include "prices/kernels.hpp"
#include "simd/number.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

using Moves = decltype(PriceDistribution::moves);

/// The weight of the moves that end below this probit.
double moves_below(const Moves& moves, double probit) {
  double total = 0;
  for (const auto& [weight, centre, scale] : moves) total += weight * normal_cdf((probit - centre) / scale);
  return total;
}

/// The probit of the move's mean price.
double mean_probit(const PriceDistribution::Move& move) { return move.centre / std::sqrt(1 + square(move.scale)); }

/// It is Phi2(z, z; rho) - Phi(z)^2 with rho = s^2 / (1 + s^2), which is the integral of
/// exp(-z^2 / (1 + sin t)) / (2 pi) up to t = asin(rho). The rule is Gauss and Legendre's with four points.
double variance_of(const PriceDistribution::Move& move) {
  constexpr std::array kRule{std::pair(0.0694318442, 0.1739274226), std::pair(0.3300094782, 0.3260725774),
                             std::pair(0.6699905218, 0.3260725774), std::pair(0.9305681558, 0.1739274226)};
  const double end = std::asin(square(move.scale) / (1 + square(move.scale)));
  const double z = mean_probit(move);
  double total = 0;
  for (const auto& [node, weight] : kRule) total += weight * std::exp(-z * z / (1 + std::sin(node * end)));
  return total * end / (2 * std::numbers::pi);
}

}  // namespace

double PriceDistribution::mean() const {
  double total = stays * last_price + returns * previous_price + settles[1];
  for (const Move& move : moves) total += move.weight * normal_cdf(mean_probit(move));
  return total;
}

double PriceDistribution::sd() const {
  const double centre = mean();
  double total = stays * square(last_price - centre) + returns * square(previous_price - centre) +
                 settles[0] * square(centre) + settles[1] * square(1 - centre);
  for (const Move& move : moves)
    total += move.weight * (variance_of(move) + square(normal_cdf(mean_probit(move)) - centre));
  return std::sqrt(total);
}

double PriceDistribution::above(double price) const {
  if (std::isunordered(price, last_price)) return kUnknown;
  if (price < 0 || price >= 1) return price < 0 ? 1 : 0;
  const PriceGrid grid(last_price, tick);
  const double cell = grid.at_most(price);
  const double below = settles[0] + (cell >= 0 ? stays : 0) + (cell >= grid.nearest(previous_price) ? returns : 0) +
                       moves_below(moves, grid.top(cell));
  return std::max(1 - below, 0.0);
}

double PriceDistribution::at(double price) const {
  if (std::isunordered(price, last_price)) return kUnknown;
  const PriceGrid grid(last_price, tick);
  const double cell = grid.nearest(price);
  return (cell == 0 ? stays : 0) + (cell == grid.nearest(previous_price) ? returns : 0) +
         (moves_below(moves, grid.top(cell)) - moves_below(moves, grid.top(cell - 1)));
}

double PriceDistribution::quantile(double level) const {
  double found = 0;
  quantiles({&level, 1}, {&found, 1});
  return found;
}

void PriceDistribution::quantiles(std::span<const double> levels, std::span<double> found) const {
  require(found.size() == levels.size(), levels.size(), " levels need room for as many quantiles, not ", found.size());
  std::ranges::fill(found, last_price);
  if (std::isnan(last_price) || stays == 1) return;
  const PriceGrid grid(last_price, tick);
  const auto within_cell = [&](double cell, double share) {
    return within(grid.price(cell) + kTieWidth * (within(share, 0, 1) - 0.5), 0, 1);
  };
  /// A cell with a probability of its own, and the moves' weights below it and up to its top.
  struct Atom {
    double cell, weight, before, through;
  };
  const auto atom_at = [&](double cell, double weight) {
    if (weight == 0) return Atom{cell, 0, 0, 0};
    return Atom{cell, weight, moves_below(moves, grid.top(cell - 1)), moves_below(moves, grid.top(cell))};
  };
  const double back = grid.nearest(previous_price);
  std::array atoms{atom_at(0, stays + (back == 0 ? returns : 0)), atom_at(back, back == 0 ? 0 : returns)};
  if (back < 0) std::swap(atoms[0], atoms[1]);

  // Sets the quantile if it lies in an atom. If not, returns the moves' weight below it.
  const auto place = [&](double level, double& quantile) -> std::optional<double> {
    if (level <= settles[0] || level > 1 - settles[1]) {
      quantile = level <= settles[0] ? 0 : 1;
      return std::nullopt;
    }
    double rest = level - settles[0];
    for (const auto& [cell, weight, before, through] : atoms) {
      if (weight == 0) continue;
      if (rest <= before) break;
      if (rest <= through + weight) {
        quantile = within_cell(cell, (rest - before) / (through + weight - before));
        return std::nullopt;
      }
      rest -= weight;
    }
    return rest;
  };
  const double total = moves[0].weight + moves[1].weight + moves[2].weight;
  for (std::size_t next = 0; next < levels.size();) {
    Lanes values;
    values.fill(1);
    std::array<std::size_t, kLanes> places;
    std::size_t count = 0;
    for (; next < levels.size() && count < kLanes; ++next) {
      const std::optional<double> below = place(levels[next], found[next]);
      if (!below) continue;
      values[count] = static_cast<float>(within(*below / std::max(total - *below, 1e-300), 1e-30, 1e30));
      places[count++] = next;
    }
    chosen<PriceKernels>().solve(moves, count, values);
    for (std::size_t i = 0; i < count; ++i) {
      const double price = normal_cdf(values[i]);
      const double cell = grid.nearest(price);
      found[places[i]] = within_cell(cell, 0.5 + (price - grid.price(cell)) / tick);
    }
  }
}

}  // namespace pmbip
