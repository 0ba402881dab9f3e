// A prior or a learnt drift always points some way, even on coin flips. So a type's moves are called informed or
// adversarial only if they are seen to foretell the outcomes, beside the prior and the other types' moves.
#include "paper/population/type_shares.hpp"

#include <algorithm>
#include <cmath>

#include "paper/model/laws.hpp"
#include "paper/model/layout.hpp"
#include "paper/population/sites.hpp"
#include "support/linear_algebra.hpp"

namespace pmbip::detail {
namespace {

constexpr Index kPoints = 2 * kBlockColumns;
constexpr std::size_t kStretch = 64;
/// The z-score at which outcomes have shown a type's direction. Chance passes it 3 times in 1,000.
constexpr double kShown = 3;
/// The residual variance counts this many imaginary coin flips, so that a few events cannot seem to be fitted exactly.
constexpr double kCoinFlips = 4;
/// Types whose moves can hardly be told apart hide each other. Under this ridge, on features of unit length, they share
/// the credit.
constexpr double kRidge = 0.1;
// After a type's count at each point come its moves in each role, then its drift over them.
enum : Index { kInformed = kPoints, kNoise, kAdversarial, kDrift, kRows };

/// The mean itself, then draws from its uncertainty.
MatrixXd plausible_means(const PopulationFit& fit) {
  Random random;
  MatrixXd normals = MatrixXd::NullaryExpr(fit.mean.size(), kPoints, [&] { return random.normal(); });
  normals.col(0).setZero();
  const MatrixXd root = map_eigenvalues(fit.covariance, [](double value) { return std::sqrt(std::max(value, 0.0)); });
  return product(root, normals).colwise() + fit.mean;
}

/// The z-score of each feature (columns) in a least-squares fit of the outcomes (rows), beside a constant and the
/// prior. An event counts as one observation. Unlike a logistic fit, it keeps its power where the outcomes are
/// separated.
VectorXd z_scores(const Training& training, const MatrixXd& features, double ridge) {
  const Index count = features.rows();
  MatrixXd design(count, features.cols() + 2);
  VectorXd target(count);
  for (Index i = 0; const Example& market : training.markets) {
    const double root = std::sqrt(market.weight);
    design.row(i) << root * features.row(i), root, root * (sigmoid(market.prior_log_odds) - 0.5);
    target[i++] = root * market.outcome;
  }
  for (auto column : design.colwise()) column /= std::max(column.norm(), 1e-100);
  const MatrixXd transposed = design.transpose();
  MatrixXd squares = product(transposed, design);
  squares.diagonal().array() += 1e-9;
  squares.diagonal().head(features.cols()).array() += ridge;
  const MatrixXd solver = solve_positive(squares, transposed);
  const VectorXd coefficients = product(solver, target);
  const double freedom = std::max(static_cast<double>(training.events) - static_cast<double>(design.cols()), 0.0);
  const double variance =
      ((target - product(design, coefficients)).squaredNorm() + kCoinFlips / 4) / (freedom + kCoinFlips);
  return (coefficients.array() / (std::sqrt(variance) * solver.rowwise().norm().array() + 1e-100))
      .head(features.cols());
}

}  // namespace

std::vector<TypeShare> share_among_types(Training& training, const PopulationFit& fit) {
  if (training.periods == 0) return {};
  const Layout& model = training.model.layout();
  const auto types = std::ssize(model.types);
  const LatentPoints latent_points(training.model, plausible_means(fit));
  const std::vector<double> theta = training.model.parameters_at({fit.mean.data(), model.latent()}, 1);

  // Each type's part of each market's log BF, to first order. It must not depend on the outcome.
  const LatentPoints centre(training.model, fit.mean);
  MatrixXd evidence = MatrixXd::Zero(std::ssize(training.markets), types);
  const VectorXd sums = training.sum(kRows * types, [&](const Example& market) -> VectorXd {
    MatrixXd counts = MatrixXd::Zero(kRows, types);
    std::vector<TypeLaw> laws(model.types.size());
    for (std::size_t first = 0; first < market.periods.size(); first += kStretch) {
      const Periods stretch = Periods(market.periods).subspan(first, std::min(kStretch, market.periods.size() - first));
      const MatrixXd made = latent_points.responsibilities(stretch, market.outcome);
      const MatrixXd otherwise = centre.responsibilities(stretch, 1 - market.outcome);
      Index column = 0;
      for (const FastPeriod& period : stretch) {
        type_laws_at(model, theta, convert_period<double>(period), laws);
        for (Index k = 0; k < types; ++k, ++column) {
          const auto [share, mean, drift, scale] = laws[static_cast<std::size_t>(k)];
          evidence(&market - training.markets.data(), k) +=
              (made(0, column) + otherwise(0, column)) * drift * (period.move - mean) / (scale * scale);
          const Index directed = drift > 0 ? kInformed : kAdversarial;
          counts.col(k).head(kPoints) += made.col(column);
          counts(drift == 0 ? kNoise : directed, k) += made(0, column);
          counts(kDrift, k) += made(0, column) * drift;
        }
      }
    }
    return counts.reshaped();
  });

  MatrixXd table = sums.reshaped(kRows, types);
  table /= table.row(0).sum();
  std::vector<TypeShare> shares;
  const VectorXd apart = z_scores(training, evidence, 0);
  const VectorXd z = (apart.array().abs() > kShown).select(apart, z_scores(training, evidence, kRidge));
  for (Index k = 0; k < types; ++k) {
    const VectorXd type = table.col(k);
    const double as_modelled = z[k] > kShown ? 1 : 0;
    const double reversed = z[k] < -kShown ? 1 : 0;
    shares.push_back({.share = type[0],
                      .share_se = std::sqrt((type.segment(1, kPoints - 1).array() - type[0]).square().mean()),
                      .informed = as_modelled * type[kInformed] + reversed * type[kAdversarial],
                      .noise = type[kNoise],
                      .adversarial = as_modelled * type[kAdversarial] + reversed * type[kInformed],
                      .drift = type[0] > 0 ? type[kDrift] / type[0] : 0});
  }
  return shares;
}

}  // namespace pmbip::detail
