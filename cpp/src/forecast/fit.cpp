// Forecaster::fit in stages: the venue's noise, the siblings' and the population from the histories, then the tilts
// and the anchor from the outcomes.
#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "events/learn.hpp"
#include "events/moments.hpp"
#include "forecast/population.hpp"
#include "forecast/regression.hpp"
#include "forecast/type_shares.hpp"
#include "model/bar_faults.hpp"
#include "model/layout.hpp"
#include "pmbip/forecaster.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

// Each prior is a spike at "the price is right" beside a wide slab, so that a calibrated venue loses next to
// nothing and a clearly biased one is corrected in full.
constexpr auto kIntercepts = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 0.5}});
constexpr auto kExtraSlopes = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 1.5}});
constexpr auto kTrusts = std::to_array<Hypothesis>({{0.4, 0, 0.02}, {0.4, 1, 0.02}, {0.2, 0.5, 0.4}});
/// In the latent space, where the model's own prior has a standard deviation of 1.
constexpr auto kTilts = std::to_array<Hypothesis>({{0.25, 0, 0.2}, {0.75, 0, 1}});
/// The log Bayes factor at which outcomes have shown that the tilts differ: 50 to 1.
constexpr double kShown = 3.9;
/// The anchor is learnt at this many points along each history, where that costs next to nothing.
constexpr std::size_t kCuts = 5;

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
/// regression. Tilts that differ, however little, turn a long history's noise into evidence. They therefore stay at the
/// prior's centre unless they explain the outcomes far better than an intercept and a slope do.
void learn_tilts(Training& training, const std::vector<Index>& tilts, PopulationFit& fit) {
  const Index count = std::ssize(tilts);
  const auto markets = std::ssize(training.markets);
  // A unit step in each tilt, then the centre.
  MatrixXd points = fit.mean.replicate(1, count + 1);
  points(tilts, all) = MatrixXd::Identity(count, count + 1);
  const LatentPoints latent_points(training.model, points);
  VectorXd posterior(markets);
  Term by_tilt{MatrixXd(markets, count), kTilts};
  training.for_each([&](const Example& market, std::size_t i) {
    const VectorXd log_bf = latent_points.log_bayes_factor(market.periods);
    posterior[static_cast<Index>(i)] = market.prior_log_odds + log_bf[count];
    by_tilt.features.row(static_cast<Index>(i)) = log_bf.head(count).array() - log_bf[count];
  });

  const Term intercept{VectorXd::Ones(markets), kIntercepts};
  const Term slope{posterior, kExtraSlopes};
  const bool shown = regress(training, posterior, {intercept, slope, by_tilt}).log_evidence -
                         regress(training, posterior, {intercept, slope}).log_evidence >
                     kShown;
  const Coefficients found = regress(training, posterior, {by_tilt});
  fit.mean(tilts) = shown ? found.mean : VectorXd::Zero(count);
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    fit.mean_without[fold](tilts) = shown ? regress(training, posterior, {by_tilt}, fold).mean : VectorXd::Zero(count);
  }
  fit.covariance(tilts, all).setZero();
  fit.covariance(all, tilts).setZero();
  fit.covariance(tilts, tilts) = found.covariance;
}

/// How many bars each market had at `cut` of `cuts` even steps along its history, or along its event's clock. A
/// contract that had not begun has 0.
std::vector<std::size_t> bars_at(std::span<const History> histories, const Events& events, std::size_t cut,
                                 std::size_t cuts) {
  std::vector<std::size_t> bars;
  for (const History& history : histories) bars.push_back(1 + ((history.bars() - 1) * cut + cuts - 1) / cuts);
  for (std::size_t event = 0; event < events.size(); ++event) {
    const auto markets = events.markets(event);
    if (markets.size() < 2) continue;
    const auto counts = bars_until(histories, markets, static_cast<double>(cut) / static_cast<double>(cuts));
    for (std::size_t k = 0; k < markets.size(); ++k) bars[markets[k]] = counts[k];
  }
  return bars;
}

/// Each market's posterior log-odds (rows) at `cuts` even steps that end with its last bar (columns), under the model
/// that `model_without` gives for its fold, and with its siblings.
MatrixXd held_out_posteriors(Training& training, const Forecaster& forecaster, std::size_t cuts,
                             const std::function<Model(std::size_t)>& model_without) {
  Options options = forecaster.options;
  options.on_error = OnError::raise;
  const std::vector<History> whole = training.histories();
  const Events events(training.contracts());
  std::vector<History> histories;
  std::vector<Contract> contracts;
  std::deque<std::vector<Column>> columns;
  for (std::size_t cut = 1; cut <= cuts; ++cut) {
    const std::vector<std::size_t> bars = bars_at(whole, events, cut, cuts);
    for (std::size_t i = 0; i < whole.size(); ++i) {
      histories.push_back(whole[i].first(std::max<std::size_t>(bars[i], 1), columns.emplace_back()));
      Contract& contract = contracts.emplace_back(bars[i] > 0 ? events.contracts()[i] : Contract{});
      contract.event += static_cast<std::int64_t>(cut * whole.size());
    }
  }

  std::vector<Evidence> evidence(histories.size());
  for (std::size_t fold = 0; fold < kFolds; ++fold) {
    std::vector<History> held_out;
    std::vector<std::size_t> rows;
    for (std::size_t row = 0; row < histories.size(); ++row) {
      if (training.markets[row % whole.size()].fold() != fold) continue;
      held_out.push_back(histories[row]);
      rows.push_back(row);
    }
    const std::vector<Evidence> found = infer(model_without(fold), held_out, options, training.next_pass());
    for (std::size_t i = 0; i < rows.size(); ++i) evidence[rows[i]] = found[i];
  }
  const std::vector<double> posterior = Events(contracts, forecaster.siblings.value_or(Siblings{}))
                                            .read_together(clocks_of(histories), evidence, training.next_pass())
                                            .log_odds;
  return MatrixXd::Map(posterior.data(), std::ssize(whole), static_cast<Index>(cuts));
}

Siblings siblings_of(Training& training) {
  // An event's contracts share one unit of weight for its one outcome, but each has later prices of its own.
  std::vector<double> sizes(training.events);
  for (const Example& market : training.markets) ++sizes[market.event];
  std::vector<double> weights;
  for (const Example& market : training.markets) weights.push_back(market.weight * sizes[market.event]);
  return learn_siblings(training.model.spec().filter, training.histories(), training.contracts(), weights,
                        training.next_pass());
}

/// For a posterior that is built on the fair price. Later prices have already settled how far it may depart from the
/// last price, on far more evidence than the outcomes hold, so the trust is the slope.
void recalibrate(Training& training, const VectorXd& posterior, Forecaster& forecaster) {
  const Coefficients found =
      regress(training, posterior, {{VectorXd::Ones(posterior.size()), kIntercepts}, {posterior, kExtraSlopes}});
  forecaster.anchor = {found.mean[0], 1 + found.mean[1], 1 + found.mean[1]};
  const std::array rows{0, 1, 1};
  Eigen::Matrix3d::Map(forecaster.summary.anchor_covariance.data()) = found.covariance(rows, rows);
}

/// Without posteriors, the trust is 0.
void learn_anchor(Training& training, const std::optional<VectorXd>& posterior, Forecaster& forecaster) {
  const VectorXd last = last_log_odds(training);
  std::vector<Term> terms{{VectorXd::Ones(last.size()), kIntercepts}, {last, kExtraSlopes}};
  if (posterior) terms.push_back({*posterior - last, kTrusts});
  const auto [mean, covariance, log_evidence] = regress(training, last, terms);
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
  const bool reads_fair_price = model.spec().preparation.fair_price;
  const bool learns_filter = reads_fair_price && model.spec().filter.learn && fit_options.pooling != Pooling::none &&
                             fit_options.anchor != Anchoring::only;
  require(learns_filter || !markets.outcomes.empty() || markets.histories.empty(),
          "without outcomes a fit learns only the noise of a model that reads the fair price, such as the default");
  Training training(result, markets, learns_filter, execution);
  result.model = model.with_filter(training.model.spec().filter);
  result.summary = {
      .n_markets = training.markets.size(), .n_events = training.events, .converged = training.filter_converged};
  if (fit_options.anchor == Anchoring::only) {
    result.siblings.reset();
    learn_anchor(training, std::nullopt, result);
    return result;
  }
  if (fit_options.pooling != Pooling::none && !markets.contracts.empty()) result.siblings = siblings_of(training);
  if (markets.outcomes.empty()) return result;

  std::optional<PopulationFit> fit;
  if (fit_options.pooling != Pooling::none) {
    const std::vector<Index> tilts = tilt_coordinates(training.model.layout());
    fit = fit_population(training, common_coordinates(model, training.model, tilts, fit_options.pooling));
    if (!tilts.empty()) learn_tilts(training, tilts, *fit);
    result.model = training.model.with_population(fit->around(fit->mean));
    result.summary.converged = result.summary.converged && fit->converged;
    result.summary.mean_covariance.assign(fit->covariance.data(), fit->covariance.data() + fit->covariance.size());
    result.summary.types = share_among_types(training, *fit);
  }
  if (fit_options.anchor == Anchoring::on) {
    const auto model_without = [&](std::size_t fold) {
      return fit ? training.model.with_population(fit->around(fit->mean_without[fold])) : model;
    };
    // A prior that is not the market's own may be worth anything, and only outcomes can tell how much.
    const auto has_prior = [](const Example& market) { return market.history.prior.has_value(); };
    if (reads_fair_price && std::ranges::none_of(training.markets, has_prior)) {
      const std::size_t cuts = result.model.dimension() == 0 ? kCuts : 1;
      recalibrate(training, held_out_posteriors(training, result, cuts, model_without).reshaped(), result);
    } else {
      learn_anchor(training, held_out_posteriors(training, result, 1, model_without), result);
    }
  }
  return result;
}

}  // namespace pmbip
