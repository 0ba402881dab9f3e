// Whether the outcomes call for trader types, and their population and tilts if they do.
#include <algorithm>

#include "paper/model/layout.hpp"
#include "paper/population/population.hpp"
#include "paper/population/type_shares.hpp"
#include "pipeline/fit/steps.hpp"

namespace pmbip::detail {
namespace {

/// In the latent space, where the model's own prior has a standard deviation of 1.
constexpr auto kTilts = std::to_array<Hypothesis>({{0.25, 0, 0.2}, {0.75, 0, 1}});
/// The log Bayes factor at which outcomes have shown that the tilts differ: 50 to 1.
constexpr double kShown = 3.9;

std::vector<Index> tilt_coordinates(const Layout& model) {
  return coordinates_of(model, [&](std::size_t row) {
    return std::ranges::any_of(model.types, [&](const TypeLayout& type) {
      return type.drift.kind == Drifts::position<TiltDrift>() && std::ranges::count(type.drift.rows, row) > 0;
    });
  });
}

/// The latent coordinates of `fitted` that all markets share. A parameter that `stated` gives as one number stays one
/// number, and so does a tilt.
std::vector<Index> common_coordinates(const Model& stated, const Model& fitted, const std::vector<Index>& tilts,
                                      Pooling pooling) {
  std::vector<Index> common = tilts;
  for (Index i = 0; const std::string& name : fitted.latent_names()) {
    if (pooling == Pooling::complete || std::ranges::count(stated.latent_names(), name) == 0) common.push_back(i);
    ++i;
  }
  return common;
}

/// The likelihood reads a tilt off the ratio of drift to variance, and all noise that the model misses adds variance.
/// So only outcomes decide the tilts. The log Bayes factor is all but linear in them, which makes that a logistic
/// regression.
struct TiltRegression {
  VectorXd posterior;
  Term by_tilt;
  double log_bayes_factor = 0;  ///< Of tilts that differ, against an intercept and a slope alone.
};

/// With the types' other parameters at `mean`.
TiltRegression regress_on_tilts(Training& training, const std::vector<Index>& tilts, const VectorXd& mean) {
  const Index count = std::ssize(tilts);
  const std::vector<Cut> cuts = training.cuts(true);
  const auto rows = std::ssize(training.markets) * std::ssize(cuts);
  // A unit step in each tilt, then the centre.
  MatrixXd points = mean.replicate(1, count + 1);
  points(tilts, all) = MatrixXd::Identity(count, count + 1);
  const LatentPoints latent_points(training.model, points);
  VectorXd posterior = VectorXd::Constant(rows, kUnknown);
  Term by_tilt{MatrixXd::Zero(rows, count), kTilts};
  training.for_each([&](const Example& market, std::size_t i) {
    // The log Bayes factor is a sum over periods, so each cut adds those since the one before.
    VectorXd log_bf = VectorXd::Zero(count + 1);
    for (std::size_t cut = 0, taken = 0; cut < cuts.size(); ++cut) {
      if (!cuts[cut][i].is_open) continue;
      const std::size_t periods =
          std::ranges::lower_bound(market.period_bars, cuts[cut][i].bars) - market.period_bars.begin();
      if (periods > taken)
        log_bf += latent_points.log_bayes_factor(std::span(market.periods).first(periods).subspan(taken));
      taken = periods;
      const auto row = static_cast<Index>(cut * training.markets.size() + i);
      posterior[row] = market.prior_log_odds + log_bf[count];
      by_tilt.features.row(row) = log_bf.head(count).array() - log_bf[count];
    }
  });

  const Term intercept{VectorXd::Ones(rows), kIntercepts};
  const Term slope{posterior, kExtraSlopes};
  return {posterior, by_tilt,
          regress(training, posterior, {intercept, slope, by_tilt}).log_evidence -
              regress(training, posterior, {intercept, slope}).log_evidence};
}

/// Tilts that differ, however little, turn a long history's noise into evidence. They therefore stay at the prior's
/// centre unless they explain the outcomes far better than an intercept and a slope do.
void learn_tilts(Training& training, const std::vector<Index>& tilts, PopulationFit& fit) {
  const Index count = std::ssize(tilts);
  const auto [posterior, by_tilt, log_bayes_factor] = regress_on_tilts(training, tilts, fit.mean);
  const bool shown = log_bayes_factor > kShown;
  const Coefficients found = regress(training, posterior, {by_tilt});
  fit.mean(tilts) = shown ? found.mean : VectorXd::Zero(count);
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    fit.mean_without[fold](tilts) = shown ? regress(training, posterior, {by_tilt}, fold).mean : VectorXd::Zero(count);
  }
  fit.covariance(tilts, all).setZero();
  fit.covariance(all, tilts).setZero();
  fit.covariance(tilts, tilts) = found.covariance;
}

/// Under one tilt the types do not change the answer, so they are learnt only if the outcomes hint that the tilts
/// differ. The hint is sought with their other parameters at the centre of the prior.
bool calls_for_types(Training& training, const Model& stated, const std::vector<Index>& tilts, Pooling pooling) {
  if (pooling != Pooling::partial) return pooling == Pooling::complete;
  if (!price_model(stated).common_tilt(stated)) return true;
  const VectorXd centre = VectorXd::Zero(std::ssize(training.model.latent_names()));
  return !tilts.empty() && regress_on_tilts(training, tilts, centre).log_bayes_factor > kShown / 2;
}

}  // namespace

std::vector<Model> learn_types(Training& training, Pooling pooling, Forecaster& forecaster) {
  const std::vector<Index> tilts = tilt_coordinates(training.model.layout());
  if (!calls_for_types(training, forecaster.model, tilts, pooling)) return {forecaster.model};
  PopulationFit fit = fit_population(training, common_coordinates(forecaster.model, training.model, tilts, pooling));
  if (!tilts.empty()) learn_tilts(training, tilts, fit);
  forecaster.model = training.model.with_population(fit.around(fit.mean));
  forecaster.summary.converged = forecaster.summary.converged && fit.converged;
  forecaster.summary.mean_covariance.assign(fit.covariance.data(), fit.covariance.data() + fit.covariance.size());
  forecaster.summary.types = share_among_types(training, fit);
  std::vector<Model> without;
  for (const VectorXd& mean : fit.mean_without) without.push_back(training.model.with_population(fit.around(mean)));
  return without;
}

}  // namespace pmbip::detail
