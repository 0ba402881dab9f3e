// Each market's log-likelihood is replaced by a quadratic about where that market lies. The population then is a
// linear mixed model, which Fisher scoring solves, and the two steps alternate (Lindstrom and Bates 1990).
#include "forecast/population.hpp"

#include <Eigen/Cholesky>
#include <Eigen/Eigenvalues>
#include <algorithm>
#include <bit>
#include <cmath>

#include "model/layout.hpp"

namespace pmbip::detail {
namespace {

constexpr int kMostNewtonSteps = 60;
constexpr int kMostSpreadRounds = 12;
constexpr int kThresholdRounds = 3;
constexpr std::size_t kSamplePeriods = 50'000;
constexpr std::size_t kSampleMarkets = 200;
constexpr double kProbeStep = 0.02;  // For differences of single-precision gradients.
constexpr double kLongestStep = 1;   // In any coordinate, where the prior's standard deviation is 1.
constexpr double kSignificance = 2;  // Standard errors by which a spread must exceed 0 to be kept.
constexpr double kSettled = 0.05;
constexpr double kNewShare = 0.7;  // Damps the alternation.

/// The log-likelihood is about slope . (z - centre) - (z - centre)' curvature (z - centre) / 2.
struct Site {
  VectorXd centre, slope;
  MatrixXd curvature;

  [[nodiscard]] VectorXd slope_at(const VectorXd& point) const { return slope - curvature * (point - centre); }
};

VectorXd limited(const VectorXd& step) {
  return step * (kLongestStep / std::max(step.lpNorm<Eigen::Infinity>(), kLongestStep));
}

/// Of a curvature that includes the prior's. Where the surface is not concave, the step still goes uphill.
MatrixXd uphill_inverse(const MatrixXd& curvature) {
  return map_eigenvalues(curvature, [](double value) { return 1 / std::max(std::abs(value), 1.0); });
}

MatrixXd concave(const MatrixXd& curvature) {
  return map_eigenvalues(curvature, [](double value) { return std::max(value, 0.0); });
}

/// A block of points along a step: none of it, then from twice its length down to a sixtieth.
MatrixXd along(const VectorXd& start, const VectorXd& step) {
  MatrixXd points = start.replicate(1, kLanes);
  for (Index i = 1; i < points.cols(); ++i) points.col(i) += std::exp2(1.5 - 0.5 * static_cast<double>(i)) * step;
  return points;
}

/// Columns of signs in opposite pairs, with orthogonal rows (Sylvester's Hadamard matrix). Their mean of a cubic
/// equals its expectation under N(0, I).
MatrixXd cubature(Index rows) {
  const auto half = static_cast<Index>(std::bit_ceil(std::max(static_cast<std::size_t>(rows), kLanes / 2)));
  return MatrixXd::NullaryExpr(rows, 2 * half, [half](Index row, Index column) {
    return std::popcount(static_cast<std::size_t>((row | half) & column)) % 2 == 0 ? 1.0 : -1.0;
  });
}

class PopulationFitter {
 public:
  PopulationFitter(Training& training, const std::vector<Index>& common)
      : training_(training), sites_(training.markets.size()) {
    const Layout& model = training.model.layout();
    const auto latent = static_cast<Index>(model.latent());
    thresholds_ = coordinates_of(model, [&](std::size_t row) { return model.domains[row].role == Role::threshold; });
    for (Index i = 0; i < latent; ++i) {
      if (std::ranges::count(thresholds_, i) > 0) continue;
      if (std::ranges::count(common, i) == 0) may_vary_.push_back(std::ssize(smooth_));
      smooth_.push_back(i);
    }
    size_ = std::ssize(smooth_);
    fit_.mean = fit_.spread = VectorXd::Zero(latent);
    fit_.covariance = MatrixXd::Zero(latent, latent);
    mean_ = spread_ = VectorXd::Zero(size_);
  }

  PopulationFit run(bool partial) {
    // A sample of the markets takes most of the steps for a large fit.
    if (training_.periods > 4 * kSamplePeriods)
      climb(std::min(training_.periods / kSamplePeriods, sites_.size() / kSampleMarkets + 1));
    climb();
    for (int round = 0; round < kThresholdRounds && scan_thresholds(); ++round) climb();
    fit_.mean_without.fill(fit_.mean);
    if (size_ == 0) return fit_;
    marginals_ = std::move(sites_);  // Without a spread the two are the same.
    if (partial) learn_spread();
    conclude();
    return fit_;
  }

 private:
  /// Whole latent points from their smooth coordinates.
  [[nodiscard]] MatrixXd embed(const MatrixXd& smooth) const {
    MatrixXd points = fit_.mean.replicate(1, smooth.cols());
    points(smooth_, all) = smooth;
    return points;
  }

  /// The log posterior of the mean, from the markets outside `fold` (all of them for kFolds).
  [[nodiscard]] Site total(const std::vector<Site>& sites, std::size_t fold = kFolds) const {
    Site sum{mean_, -mean_, MatrixXd::Identity(size_, size_)};
    for (std::size_t i = 0; i < sites.size(); ++i) {
      const Example& market = training_.markets[i];
      if (market.fold() == fold || sites[i].slope.size() == 0) continue;
      sum.slope += market.weight * sites[i].slope;
      sum.curvature += market.weight * sites[i].curvature;
    }
    return sum;
  }

  static VectorXd newton_step(const Site& site) { return limited(uphill_inverse(site.curvature) * site.slope); }

  /// Newton's method for one point that serves all markets. The lanes beside that point give its curvature.
  void climb(std::size_t stride = 1) {
    const double negligible = 0.01 + 1e-6 * static_cast<double>(training_.periods) / static_cast<double>(stride);
    for (int iteration = 0; size_ > 0; ++iteration) {
      MatrixXd points = mean_.replicate(1, size_ + 1);
      points.rightCols(size_).diagonal().array() += kProbeStep;
      const Probes probes(training_.model, embed(points));
      training_.for_each(
          [&](const Example& market, std::size_t i) {
            const MatrixXd slopes = probes.gradients(market.periods, market.outcome)(smooth_, all);
            const MatrixXd change = (slopes.rightCols(size_).colwise() - slopes.col(0)) / kProbeStep;
            sites_[i] = {mean_, slopes.col(0), -0.5 * (change + change.transpose())};
          },
          stride);
      fit_.converged = iteration < kMostNewtonSteps;
      if (!fit_.converged) return;
      points = along(mean_, newton_step(total(sites_)));
      const VectorXd values =
          training_.log_likelihood(embed(points), stride) - 0.5 * points.colwise().squaredNorm().transpose();
      Index best = 0;
      if (values.maxCoeff(&best) - values[0] < negligible) return;
      fit_.mean(smooth_) = mean_ = points.col(best);
    }
  }

  /// A threshold has no gradient, so each is tried on a grid. Returns whether that gained anything.
  bool scan_thresholds() {
    bool gained = false;
    for (const Index threshold : thresholds_) {
      MatrixXd points = fit_.mean.replicate(1, 8 * kLanes);
      points.row(threshold).tail(points.cols() - 1).setLinSpaced(-3, 3);
      const Eigen::ArrayXd grid = points.row(threshold);
      const Eigen::ArrayXd values = training_.log_likelihood(points).array() - 0.5 * grid.square();
      Index best = 0;
      const double top = values.maxCoeff(&best);
      const Eigen::ArrayXd mass = (values - top).exp();
      fit_.covariance(threshold, threshold) = (mass * (grid - grid[best]).square()).sum() / mass.sum();
      fit_.mean[threshold] = grid[best];
      gained = gained || top - values[0] > 0.5;
    }
    return gained;
  }

  /// The covariance of one market's own point, given its site and the population.
  [[nodiscard]] MatrixXd own_covariance(const Site& site) const {
    const auto scale = spread_.asDiagonal();
    const MatrixXd precision = MatrixXd::Identity(size_, size_) + scale * site.curvature * scale;
    return scale * precision.llt().solve(MatrixXd(scale));
  }

  /// Integrates each market's own point out of its site, which leaves a quadratic in the population's mean.
  void marginalise() {
    training_.for_each([&](const Example& /*market*/, std::size_t i) {
      const Site& site = sites_[i];
      const MatrixXd kept = MatrixXd::Identity(size_, size_) - site.curvature * own_covariance(site);
      marginals_[i] = {mean_, kept * site.slope_at(mean_), kept * site.curvature};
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
      const VectorXd variance = covariance * score(kept);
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
  void recentre(const Example& market, Site& site, const MatrixXd& design) const {
    const MatrixXd covariance = own_covariance(site);
    const Eigen::ArrayXd varies = (spread_.array() > 0).cast<double>();
    const VectorXd start = mean_.array() + varies * (site.centre - mean_).array();
    const MatrixXd line = along(start, limited(mean_ + covariance * site.slope_at(mean_) - start));
    const MatrixXd standard = (line.colwise() - mean_).array().colwise() / (spread_.array() + 1 - varies);
    Index best = 0;
    (Probes(training_.model, embed(line)).log_likelihood(market.periods, market.outcome) -
     0.5 * standard.colwise().squaredNorm().transpose())
        .maxCoeff(&best);

    const VectorXd centre = line.col(best);
    const Eigen::LLT<MatrixXd> root(covariance + kProbeStep * kProbeStep * MatrixXd::Identity(size_, size_));
    const MatrixXd points = (root.matrixL() * design).colwise() + centre;
    const MatrixXd slopes =
        Probes(training_.model, embed(points)).gradients(market.periods, market.outcome)(smooth_, all);
    // Stein's lemma: the mean Hessian is the regression of the gradients on the points.
    const MatrixXd change = root.matrixU().solve(design * slopes.transpose()) / design.cols();
    site = {centre, kNewShare * slopes.rowwise().mean() + (1 - kNewShare) * site.slope_at(centre),
            kNewShare * concave(-0.5 * (change + change.transpose())) + (1 - kNewShare) * site.curvature};
  }

  void learn_spread() {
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
      const VectorXd step = kNewShare * newton_step(total(marginals_));
      mean_ += step;
      for (Site& marginal : marginals_) marginal.slope = marginal.slope_at(mean_);
      const VectorXd scored = scored_spread();
      // A spread on the edge of significance would come and go for ever, so the second time it goes is the last.
      std::erase_if(may_vary_, [&](Index i) { return spread_[i] > 0 && scored[i] == 0 && ++times_dropped[i] == 2; });
      const VectorXd change = (scored.array() > 0).select(kNewShare * (scored - spread_), -spread_);
      spread_ += change;
      if (round > 0 && std::max(step.lpNorm<Eigen::Infinity>(), change.lpNorm<Eigen::Infinity>()) < kSettled) break;
    }
    marginalise();
  }

  void conclude() {
    fit_.mean(smooth_) = mean_;
    fit_.spread(smooth_) = spread_;
    for (std::size_t fold = 0; fold < kFolds; ++fold) {
      fit_.mean_without[fold](smooth_) = mean_ + newton_step(total(marginals_, fold));
    }
    fit_.covariance(smooth_, smooth_) = mean_covariance();
  }

  /// Real markets never follow the model exactly, so each direction gets the larger of two variances: the inverse
  /// information, and the sandwich estimate clustered by event.
  [[nodiscard]] MatrixXd mean_covariance() const {
    MatrixXd by_event = MatrixXd::Zero(size_, static_cast<Index>(training_.events));
    MatrixXd observed = MatrixXd::Identity(size_, size_);
    for (std::size_t i = 0; i < marginals_.size(); ++i) {
      const Example& market = training_.markets[i];
      const VectorXd& score = marginals_[i].slope;
      by_event.col(static_cast<Index>(market.event)) += market.weight * score;
      observed += market.weight * score * score.transpose();
    }
    MatrixXd root = uphill_inverse(total(marginals_).curvature).llt().matrixL();
    if (!spread_.isZero()) {
      // Making each site concave overstates the information. The scores' own variance does not.
      root *= map_eigenvalues(root.transpose() * observed * root,
                              [](double value) { return 1 / std::sqrt(std::clamp(value, 1e-12, 1.0)); });
    }
    const MatrixXd scores = root.transpose() * by_event;
    return root * map_eigenvalues(scores * scores.transpose(), [](double value) { return std::max(value, 1.0); }) *
           root.transpose();
  }

  Training& training_;
  std::vector<Index> smooth_, thresholds_;
  Index size_ = 0;  // Of the smooth coordinates, in which the sites and the next three members lie.
  std::vector<Index> may_vary_;
  VectorXd mean_, spread_;
  std::vector<Site> sites_, marginals_;
  PopulationFit fit_;
};

}  // namespace

Population PopulationFit::around(const VectorXd& centre) const {
  Population population{{centre.begin(), centre.end()}, {}};
  for (Index row = 0; row < spread.size(); ++row) {
    for (Index column = 0; column < spread.size(); ++column) {
      if (spread[column] > 0) population.factor.push_back(row == column ? spread[row] : 0);
    }
  }
  return population;
}

PopulationFit fit_population(Training& training, const std::vector<Index>& common, bool partial) {
  return PopulationFitter(training, common).run(partial);
}

std::vector<Index> coordinates_of(const Layout& model, const std::function<bool(std::size_t)>& chosen) {
  std::vector<Index> coordinates;
  for (std::size_t i = 0; i < model.scalars.size(); ++i) {
    if (chosen(model.scalars[i].row)) coordinates.push_back(static_cast<Index>(model.sticks.size() + i));
  }
  return coordinates;
}

MatrixXd map_eigenvalues(const MatrixXd& symmetric, double (*map)(double)) {
  if (symmetric.size() == 0) return symmetric;
  const Eigen::SelfAdjointEigenSolver<MatrixXd> solver(symmetric);
  return solver.eigenvectors() * solver.eigenvalues().unaryExpr(map).asDiagonal() * solver.eigenvectors().transpose();
}

}  // namespace pmbip::detail
