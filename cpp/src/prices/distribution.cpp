// The moments, probabilities and quantiles of a later price.
#include <numbers>
#include <utility>

#include "pmbip/price_forecast.hpp"
#include "prices/grid.hpp"
#include "simd/number.hpp"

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

/// The probit below which the moves have this weight, by Newton's method on the log-odds of their distribution
/// function, within a bracket that shrinks. Past 5 probits every price is rounded alike.
double solve_moves(const Moves& moves, double wanted) {
  double low = -5;
  double high = 5;
  const double total = moves[0].weight + moves[1].weight + moves[2].weight;
  if (wanted <= 0 || wanted >= total) return wanted <= 0 ? low : high;
  const double odds = wanted / (total - wanted);
  double probit = std::clamp(moves[1].centre + 0.4 * moves[1].scale * std::log(odds), low, high);
  for (int iteration = 0; iteration < 60 && low < high; ++iteration) {
    const double below = moves_below(moves, probit);
    double density = 0;
    for (const auto& [weight, centre, scale] : moves)
      density += weight / scale * normal_density((probit - centre) / scale);
    (below < wanted ? low : high) = probit;
    const double step = std::log(odds * (total - below) / below) * below * (total - below) / (total * density);
    if (std::abs(step) < 1e-3 * std::min(moves[0].scale, 1.0)) return probit + step;
    probit = probit + step > low && probit + step < high ? probit + step : 0.5 * (low + high);
  }
  return probit;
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
  if (std::isnan(last_price) || stays == 1) return last_price;
  if (level <= settles[0] || level > 1 - settles[1]) return level <= settles[0] ? 0 : 1;
  const PriceGrid grid(last_price, tick);
  const auto within_cell = [&](double cell, double share) {
    return within(grid.price(cell) + kTieWidth * (within(share, 0, 1) - 0.5), 0, 1);
  };
  const double back = grid.nearest(previous_price);
  std::array atoms{std::pair(0.0, stays + (back == 0 ? returns : 0)), std::pair(back, back == 0 ? 0 : returns)};
  if (back < 0) std::swap(atoms[0], atoms[1]);

  double rest = level - settles[0];
  for (const auto& [cell, weight] : atoms) {
    if (weight == 0) continue;
    const double before = moves_below(moves, grid.top(cell - 1));
    if (rest <= before) break;
    const double through = moves_below(moves, grid.top(cell)) + weight;
    if (rest <= through) return within_cell(cell, (rest - before) / (through - before));
    rest -= weight;
  }
  const double price = normal_cdf(solve_moves(moves, rest));
  const double cell = grid.nearest(price);
  return within_cell(cell, 0.5 + (price - grid.price(cell)) / tick);
}

}  // namespace pmbip
