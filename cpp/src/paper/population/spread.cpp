// Each market's log-likelihood is replaced by a quadratic about where that market lies. The population then is a
// linear mixed model, which Fisher scoring solves, and the two steps alternate (Lindstrom and Bates 1990).
#include "paper/population/spread.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace pmbip::detail {
namespace {

constexpr int kMostSpreadRounds = 12;
constexpr double kSignificance = 2;  // Standard errors by which a spread must exceed 0 to be kept.
constexpr double kSettled = 0.05;
constexpr double kNewShare = 0.7;  // Damps the alternation.

MatrixXd concave(const MatrixXd& curvature) {
  return map_eigenvalues(curvature, [](double value) { return std::max(value, 0.0); });
}

/// Columns of signs in opposite pairs, with orthogonal rows (Sylvester's Hadamard matrix). Their mean of a cubic
/// equals its expectation under N(0, I).
MatrixXd cubature(Index rows) {
  const auto half = static_cast<Index>(std::bit_ceil(static_cast<std::size_t>(std::max(rows, kBlockColumns / 2))));
  return MatrixXd::NullaryExpr(rows, 2 * half, [half](Index row, Index column) {
    return std::popcount(static_cast<std::size_t>((row | half) & column)) % 2 == 0 ? 1.0 : -1.0;
  });
}

class SpreadFitter {
 public:
  SpreadFitter(Training& training, std::vector<Index> may_vary, Estimate& estimate)
      : training_(training), may_vary_(std::move(may_vary)), estimate_(estimate) {}

  void run() {
    spread_ = scored_spread();
    if (spread_.isZero()) return;
    sites_ = marginals_;
    training_.for_each(
        [&](const Example& /*market*/, std::size_t i) { sites_[i].curvature = concave(sites_[i].curvature); });
    const MatrixXd design = cubature(size_);
    Eigen::VectorXi times_dropped = Eigen::VectorXi::Zero(size_);
    for (int round = 0; round < kMostSpreadRounds; ++round) {
      training_.for_each([&](const Example& market, std::size_t i) { recentre(market, sites_[i], design); });
      marginalise();
      const VectorXd step = kNewShare * newton_step(estimate_.total(training_));
      mean_ += step;
      for (Quadratic& marginal : marginals_) marginal.slope = marginal.slope_at(mean_);
      const VectorXd scored = scored_spread();
      // A spread on the edge of significance would come and go for ever, so the second time it goes is the last.
      std::erase_if(may_vary_, [&](Index i) { return spread_[i] > 0 && scored[i] == 0 && ++times_dropped[i] == 2; });
      const VectorXd change = (scored.array() > 0).select(kNewShare * (scored - spread_), -spread_);
      spread_ += change;
      if (round > 0 && std::max(step.lpNorm<Eigen::Infinity>(), change.lpNorm<Eigen::Infinity>()) < kSettled) break;
    }
    marginalise();
  }

 private:
  /// The covariance of one market's own point, given its site and the population.
  [[nodiscard]] MatrixXd own_covariance(const Quadratic& site) const {
    const auto scale = spread_.asDiagonal();
    const MatrixXd precision = MatrixXd::Identity(size_, size_) + scale * site.curvature * scale;
    return scale * solve_positive(precision, scale);
  }

  /// Integrates each market's own point out of its site, which leaves a quadratic in the population's mean.
  void marginalise() {
    training_.for_each([&](const Example& /*market*/, std::size_t i) {
      const Quadratic& site = sites_[i];
      const MatrixXd kept = MatrixXd::Identity(size_, size_) - product(site.curvature, own_covariance(site));
      marginals_[i] = {mean_, product(kept, site.slope_at(mean_)), product(kept, site.curvature)};
    });
  }

  /// Fisher scoring for the variances. One by one, the least significant is set to 0 until all the rest are.
  [[nodiscard]] VectorXd scored_spread() const {
    VectorXd score = VectorXd::Zero(size_);
    MatrixXd information = MatrixXd::Identity(size_, size_);
    for (std::size_t i = 0; i < marginals_.size(); ++i) {
      const double half = training_.markets[i].weight / 2;
      score += half * (marginals_[i].slope.cwiseAbs2() - marginals_[i].curvature.diagonal());
      information += half * marginals_[i].curvature.cwiseAbs2();
    }
    score += information * spread_.cwiseAbs2();
    VectorXd spread = VectorXd::Zero(size_);
    std::vector<Index> kept = may_vary_;
    while (!kept.empty()) {
      const MatrixXd covariance = uphill_inverse(information(kept, kept));
      const VectorXd variance = product(covariance, score(kept));
      Index weakest = 0;
      if (variance.cwiseQuotient(covariance.diagonal().cwiseSqrt()).minCoeff(&weakest) > kSignificance) {
        spread(kept) = variance.cwiseSqrt().cwiseMin(1);
        break;
      }
      kept.erase(kept.begin() + weakest);
    }
    return spread;
  }

  /// Moves the site toward the market's own posterior, and refits it to the gradients over that posterior.
  void recentre(const Example& market, Quadratic& site, const MatrixXd& design) const {
    const MatrixXd covariance = own_covariance(site);
    const Eigen::ArrayXd varies = (spread_.array() > 0).cast<double>();
    const VectorXd start = mean_.array() + varies * (site.centre - mean_).array();
    const MatrixXd line = along(start, limited(mean_ + product(covariance, site.slope_at(mean_)) - start));
    const MatrixXd standard = (line.colwise() - mean_).array().colwise() / (spread_.array() + 1 - varies);
    Index best = 0;
    (LatentPoints(training_.model, estimate_.embed(line)).log_likelihood(market.periods, market.outcome) -
     0.5 * standard.colwise().squaredNorm().transpose())
        .maxCoeff(&best);

    const VectorXd centre = line.col(best);
    const MatrixXd floor = kDifferenceStep * kDifferenceStep * MatrixXd::Identity(size_, size_);
    // By Stein's lemma, the regression of the gradients on these points gives the mean Hessian.
    const Stencil stencil(product(cholesky(covariance + floor), design));
    const LatentPoints points(training_.model, estimate_.embed(stencil.points(centre)));
    const Quadratic fresh =
        stencil.fit(centre, points.gradients(market.periods, market.outcome)(estimate_.smooth, all));
    site = {centre, kNewShare * fresh.slope + (1 - kNewShare) * site.slope_at(centre),
            kNewShare * concave(fresh.curvature) + (1 - kNewShare) * site.curvature};
  }

  Training& training_;
  std::vector<Index> may_vary_;
  Estimate& estimate_;
  VectorXd& mean_ = estimate_.mean;
  VectorXd& spread_ = estimate_.spread;
  Index size_ = mean_.size();
  std::vector<Quadratic> sites_;                         ///< In each market's own point.
  std::vector<Quadratic>& marginals_ = estimate_.sites;  ///< In the population's mean.
};

}  // namespace

void learn_spread(Training& training, std::vector<Index> may_vary, Estimate& estimate) {
  SpreadFitter(training, std::move(may_vary), estimate).run();
}

}  // namespace pmbip::detail
