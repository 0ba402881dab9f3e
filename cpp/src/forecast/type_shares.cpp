#include "forecast/type_shares.hpp"

#include <algorithm>
#include <cmath>
#include <random>

#include "forecast/sites.hpp"
#include "model/laws.hpp"
#include "model/layout.hpp"

namespace pmbip::detail {
namespace {

constexpr Index kPoints = 2 * kBlockColumns;
constexpr std::size_t kStretch = 64;
// After a type's count at each point come its moves in each role, then its drift over them.
enum : Index { kInformed = kPoints, kNoise, kAdversarial, kDrift, kRows };

/// The mean itself, then draws from its uncertainty.
MatrixXd plausible_means(const PopulationFit& fit) {
  Random random;
  std::normal_distribution<> normal;
  MatrixXd normals = MatrixXd::NullaryExpr(fit.mean.size(), kPoints, [&] { return normal(random); });
  normals.col(0).setZero();
  const MatrixXd root = map_eigenvalues(fit.covariance, [](double value) { return std::sqrt(std::max(value, 0.0)); });
  return product(root, normals).colwise() + fit.mean;
}

}  // namespace

std::vector<TypeShare> share_among_types(Training& training, const PopulationFit& fit) {
  if (training.periods == 0) return {};
  const Layout& model = training.model.layout();
  const auto types = std::ssize(model.types);
  const LatentPoints latent_points(training.model, plausible_means(fit));
  const std::vector<double> theta = training.model.parameters_at({fit.mean.data(), model.latent()}, 1);

  const VectorXd sums = training.sum(kRows * types, [&](const Example& market) -> VectorXd {
    MatrixXd counts = MatrixXd::Zero(kRows, types);
    std::vector<TypeLaw> laws(model.types.size());
    for (std::size_t first = 0; first < market.periods.size(); first += kStretch) {
      const Periods stretch = Periods(market.periods).subspan(first, std::min(kStretch, market.periods.size() - first));
      const MatrixXd made = latent_points.responsibilities(stretch, market.outcome);
      Index column = 0;
      for (const FastPeriod& period : stretch) {
        type_laws_at(model, theta, convert_period<double>(period), laws);
        for (Index k = 0; k < types; ++k, ++column) {
          const double drift = laws[static_cast<std::size_t>(k)].drift;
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
  for (const auto& type : table.colwise()) {
    shares.push_back({.share = type[0],
                      .share_se = std::sqrt((type.segment(1, kPoints - 1).array() - type[0]).square().mean()),
                      .informed = type[kInformed],
                      .noise = type[kNoise],
                      .adversarial = type[kAdversarial],
                      .drift = type[0] > 0 ? type[kDrift] / type[0] : 0});
  }
  return shares;
}

}  // namespace pmbip::detail
