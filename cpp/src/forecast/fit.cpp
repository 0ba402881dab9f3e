// Forecaster::fit in three stages: the population by likelihood, the tilts by the outcomes, then the anchor.
#include <algorithm>
#include <array>
#include <cmath>

#include "forecast/population.hpp"
#include "forecast/regression.hpp"
#include "forecast/type_shares.hpp"
#include "model/bar_faults.hpp"
#include "model/layout.hpp"
#include "pmbip/forecaster.hpp"

namespace pmbip {

using namespace detail;

namespace {

// Each prior is a spike at "the price is right" beside a wide slab, so that a calibrated venue loses next to
// nothing and a clearly biased one is corrected in full.
constexpr auto kIntercepts = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 0.5}});
constexpr auto kExtraSlopes = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 1.5}});
constexpr auto kTrusts = std::to_array<Hypothesis>({{0.4, 0, 0.02}, {0.4, 1, 0.02}, {0.2, 0.5, 0.4}});
/// In the latent space, where the model's own prior has a standard deviation of 1.
constexpr auto kTilts = std::to_array<Hypothesis>({{0.6, 0, 0.01}, {0.2, 0, 0.1}, {0.2, 0, 1}});
constexpr auto kLikelihoodTrusts = std::to_array<Hypothesis>({{0.9, 0, 0.002}, {0.1, 1, 0.1}});

VectorXd last_log_odds(const Training& training) {
  VectorXd values(training.markets.size());
  std::ranges::transform(training.markets, values.begin(), &Example::last_log_odds);
  return values;
}

std::vector<Index> tilt_coordinates(const Layout& model) {
  return coordinates_of(model, [&](std::size_t row) {
    return std::ranges::any_of(model.types, [&](const TypeLayout& type) {
      return type.drift.kind == Drifts::position<TiltDrift>() && std::ranges::count(type.drift.rows, row) > 0;
    });
  });
}

/// The likelihood reads a tilt off the ratio of drift to variance, and every bounce that the model misses adds
/// variance. On real bars that pulls tilts far below 1. So the outcomes decide: starting from the prior's centre,
/// how far to go toward the likelihood's tilts, and what to add to each. The log Bayes factor is all but linear in
/// the tilts, which makes that a logistic regression.
void learn_tilts(Training& training, const std::vector<Index>& tilts, PopulationFit& fit) {
  const Index count = std::ssize(tilts);
  const auto markets = std::ssize(training.markets);
  // A unit step in each tilt, the centre, then the likelihood's tilts without each fold.
  MatrixXd points = fit.mean.replicate(1, count + 1 + kFolds);
  points(tilts, all) = MatrixXd::Identity(count, points.cols());
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    points(tilts, count + 1 + static_cast<Index>(fold)) = fit.mean_without[fold](tilts);
  }
  const LatentPoints latent_points(training.model, points);
  VectorXd posterior(markets);
  std::vector<Term> terms{{MatrixXd(markets, count), kTilts}, {MatrixXd(markets, 1), kLikelihoodTrusts}};
  training.for_each([&](const Example& market, std::size_t i) {
    const auto row = static_cast<Index>(i);
    const VectorXd log_bf = latent_points.log_bayes_factor(market.periods);
    posterior[row] = market.history.prior_log_odds() + log_bf[count];
    terms[0].features.row(row) = log_bf.head(count).array() - log_bf[count];
    terms[1].features(row, 0) = log_bf[count + 1 + static_cast<Index>(market.fold())] - log_bf[count];
  });

  MatrixXd to_tilts = MatrixXd::Identity(count, count + 1);
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    to_tilts.col(count) = fit.mean_without[fold](tilts);
    fit.mean_without[fold](tilts) = product(to_tilts, regress(training, posterior, terms, fold).mean);
  }
  to_tilts.col(count) = fit.mean(tilts);
  const auto [mean, covariance] = regress(training, posterior, terms);
  fit.mean(tilts) = product(to_tilts, mean);
  fit.covariance(tilts, all) *= mean[count];
  fit.covariance(all, tilts) *= mean[count];
  fit.covariance(tilts, tilts) += product(to_tilts, product(covariance, to_tilts.transpose()));
}

/// Each market's posterior log-odds, under the model that `model_without` gives for its fold.
VectorXd held_out_posteriors(Training& training, Options options,
                             const std::function<Model(std::size_t)>& model_without) {
  options.on_error = OnError::raise;
  VectorXd posterior(training.markets.size());
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    std::vector<History> histories;
    std::vector<Index> positions;
    for (Index i = 0; const Example& market : training.markets) {
      if (market.fold() == fold) {
        histories.push_back(market.history);
        positions.push_back(i);
      }
      ++i;
    }
    const std::vector<Evidence> evidence = infer(model_without(fold), histories, options, training.next_pass());
    for (std::size_t i = 0; i < positions.size(); ++i) posterior[positions[i]] = evidence[i].posterior_log_odds;
  }
  return posterior;
}

/// Without posteriors, the trust is 0.
void learn_anchor(Training& training, const std::optional<VectorXd>& posterior, Forecaster& forecaster) {
  const VectorXd last = last_log_odds(training);
  std::vector<Term> terms{{VectorXd::Ones(last.size()), kIntercepts}, {last, kExtraSlopes}};
  if (posterior) terms.push_back({*posterior - last, kTrusts});
  const auto [mean, covariance] = regress(training, last, terms);
  forecaster.anchor = {mean[0], 1 + mean[1], posterior ? mean[2] : 0};
  Eigen::Matrix3d::Map(forecaster.summary.anchor_covariance.data()).topLeftCorner(mean.size(), mean.size()) =
      covariance;
}

}  // namespace

Forecaster Forecaster::fit(const Model& model, const Resolved& markets, const FitOptions& fit_options,
                           const Execution& execution) {
  validate(fit_options.options);
  require_prior(fit_options.outcome_prior.probability);
  Forecaster result{.model = model, .outcome_prior = fit_options.outcome_prior, .options = fit_options.options};
  Training training(result, markets, execution);
  result.summary = {.n_markets = training.markets.size(), .n_events = training.events};
  if (fit_options.anchor == Anchoring::only) {
    learn_anchor(training, std::nullopt, result);
    return result;
  }

  std::optional<PopulationFit> fit;
  if (fit_options.pooling != Pooling::none) {
    const std::vector<Index> tilts = tilt_coordinates(training.model.layout());
    fit = fit_population(training, tilts, fit_options.pooling == Pooling::partial);
    if (!tilts.empty()) learn_tilts(training, tilts, *fit);
    result.model = training.model.with_population(fit->around(fit->mean));
    result.summary.converged = fit->converged;
    result.summary.mean_covariance.assign(fit->covariance.data(), fit->covariance.data() + fit->covariance.size());
    result.summary.types = share_among_types(training, *fit);
  }
  if (fit_options.anchor == Anchoring::on) {
    const auto model_without = [&](std::size_t fold) {
      return fit ? training.model.with_population(fit->around(fit->mean_without[fold])) : model;
    };
    learn_anchor(training, held_out_posteriors(training, fit_options.options, model_without), result);
  }
  return result;
}

}  // namespace pmbip
