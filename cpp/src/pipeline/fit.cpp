// Forecaster::fit in stages: the venue's noise and the siblings', from the histories; then the trader types, if they
// are called for, and the anchor.
#include <algorithm>
#include <array>
#include <cmath>
#include <deque>

#include "data/bar_faults.hpp"
#include "data/clock.hpp"
#include "events/learn.hpp"
#include "fair/learn.hpp"
#include "paper/model/layout.hpp"
#include "paper/population/population.hpp"
#include "paper/population/regression.hpp"
#include "paper/population/type_shares.hpp"
#include "pipeline/markets.hpp"
#include "pipeline/stages.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

// Each prior is a spike at "the price is right" beside a wide slab, so that a calibrated venue loses next to
// nothing and a clearly biased one is corrected in full.
constexpr auto kIntercepts = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 0.5}});
constexpr auto kExtraSlopes = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 1.5}});
/// For each standard deviation of a condition.
constexpr auto kSlopeTerms = std::to_array<Hypothesis>({{1, 0, 0.15}});
/// The log Bayes factor at which the slope is let vary.
constexpr double kSlopeVaries = 1;
/// A condition that hardly varied in training is given this range, so that its coefficient stays small.
constexpr double kLeastReach = 0.1;
constexpr auto kTrusts = std::to_array<Hypothesis>({{0.4, 0, 0.02}, {0.4, 1, 0.02}, {0.2, 0.5, 0.4}});
/// In the latent space, where the model's own prior has a standard deviation of 1.
constexpr auto kTilts = std::to_array<Hypothesis>({{0.25, 0, 0.2}, {0.75, 0, 1}});
/// The log Bayes factor at which outcomes have shown that the tilts differ: 50 to 1.
constexpr double kShown = 3.9;

/// A row for each market at each cut, cut by cut. It is NaN where the market is not open.
VectorXd last_log_odds(const Training& training, std::span<const Cut> cuts) {
  VectorXd values(training.markets.size() * cuts.size());
  for (Index row = 0; const Cut& cut : cuts) {
    for (std::size_t i = 0; i < cut.size(); ++i)
      values[row++] = cut[i].is_open ? training.markets[i].history.log_odds_at(cut[i].bars - 1) : kUnknown;
  }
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
    for (std::size_t cut = 0; cut < cuts.size(); ++cut) {
      if (!cuts[cut][i].is_open) continue;
      std::vector<Column> columns;
      const History history = market.history.first(cuts[cut][i].bars, columns);
      const VectorXd log_bf = latent_points.log_bayes_factor(
          history.bars() == market.history.bars() ? market.periods
                                                  : narrow(prepare(training.model, history, training.team()).periods));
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

/// A row for each market at each cut, cut by cut.
struct HeldOut {
  VectorXd posterior;  ///< NaN where the market is not open.
  std::vector<Conditions> conditions{};
};

/// Each market's posterior log-odds at each cut, under the model for its fold, and with its siblings. With one model
/// there is one fold.
HeldOut held_out_posteriors(Training& training, std::span<const Model> models, const Options& options,
                            std::span<const Cut> cuts) {
  const std::vector<History> whole = training.histories();
  HeldOut rows{VectorXd(whole.size() * cuts.size())};
  for (const Cut& cut : cuts) {
    std::vector<Alone> markets(whole.size());
    for (std::size_t fold = 0; fold < models.size(); ++fold) {
      std::vector<History> held_out;
      std::vector<std::size_t> places;
      std::deque<std::vector<Column>> columns;
      for (std::size_t i = 0; i < whole.size(); ++i) {
        if (training.markets[i].fold() % models.size() != fold) continue;
        held_out.push_back(whole[i].first(std::max<std::int64_t>(cut[i].bars, 1), columns.emplace_back()));
        if (cut[i].bars == 0) held_out.back().contract = {};
        places.push_back(i);
      }
      const std::vector<Alone> found = read_alone(models[fold], held_out, raising(options), training.next_pass());
      for (std::size_t i = 0; i < places.size(); ++i) markets[places[i]] = found[i];
    }
    const std::vector<Forecast> forecasts = forecasts_of({models.front()}, markets, training.next_pass());
    for (std::size_t i = 0; i < whole.size(); ++i) {
      rows.posterior[std::ssize(rows.conditions)] = cut[i].is_open ? forecasts[i].log_odds : kUnknown;
      Standing own = markets[i].standing(0);
      own.schedule.event =
          kUnknown;  // It may be when the result came, so the time left to it is not to be learnt from.
      rows.conditions.push_back(cut[i].is_open ? conditions_of(own) : Conditions{kUnknown, kUnknown, kUnknown});
    }
  }
  return rows;
}

/// Returns whether the search converged.
bool learn_noise(Training& training) {
  std::vector<double> weights(training.markets.size());
  std::ranges::transform(training.markets, weights.begin(), &Example::weight);
  Team team(training.next_pass());
  const auto [filter, converged] =
      learn_filter(training.model.spec().filter, training.histories(&Example::whole), weights, team);
  training.model = training.model.with_filter(filter);
  return converged;
}

void prepare_periods(Training& training) {
  training.for_each([&](const Example& market, std::size_t i) {
    const Prepared prepared = prepare(training.model, market.history, training.team());
    training.markets[i].prior_log_odds = prepared.summary.prior_log_odds;
    training.markets[i].periods = narrow(prepared.periods);
  });
  training.arrange();
}

FairPriceFilter with_siblings(Training& training) {
  // An event's contracts share one unit of weight for its one outcome, but each has later prices of its own.
  std::vector<double> sizes(training.events);
  for (const Example& market : training.markets) ++sizes[market.event];
  std::vector<double> weights;
  for (const Example& market : training.markets) weights.push_back(market.weight * sizes[market.event]);
  return learn_siblings(training.model.spec().filter, training.histories(&Example::whole), weights,
                        training.next_pass());
}

/// Sets the forecaster's model and what its summary says of the types. Returns the model as learnt without each fold.
std::vector<Model> learn_types(Training& training, const std::vector<Index>& tilts, Pooling pooling,
                               Forecaster& forecaster) {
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

/// Centres a term on the known values of its condition. Returns its feature for each row, within [-2, 2].
VectorXd centre_term(SlopeTerm& term, std::span<const Conditions> conditions, std::size_t which) {
  VectorXd values(conditions.size());
  std::ranges::transform(conditions, values.begin(), [&](const Conditions& row) { return row[which]; });
  const auto is_known = values.array().isFinite().eval();
  const auto mean = [&](const auto& of) {
    return is_known.select(of, 0).sum() / std::max<double>(is_known.count(), 1);
  };
  term.centre = mean(values.array());
  term.reach = 2 * std::sqrt(mean((values.array() - term.centre).square())) + kLeastReach;
  return values.unaryExpr([&](double value) { return 2 * term.feature(value) / term.reach; });
}

/// For a posterior that is built on the fair price. Later prices have already settled how far it may depart from the
/// last price, on far more evidence than the outcomes hold, so the trust is the slope. The slope varies with the
/// conditions only if the outcomes are likelier that way.
void recalibrate(Training& training, const HeldOut& rows, Forecaster& forecaster) {
  const VectorXd& posterior = rows.posterior;
  std::array<SlopeTerm, 3> slope_terms{};
  Term by_conditions{MatrixXd(posterior.size(), slope_terms.size()), kSlopeTerms};
  for (std::size_t i = 0; i < slope_terms.size(); ++i) {
    by_conditions.features.col(static_cast<Index>(i)) =
        centre_term(slope_terms[i], rows.conditions, i).cwiseProduct(posterior);
  }
  const Term intercept{VectorXd::Ones(posterior.size()), kIntercepts};
  const Term slope{posterior, kExtraSlopes};
  const Coefficients constant = regress(training, posterior, {intercept, slope});
  const Coefficients varying = regress(training, posterior, {intercept, slope, by_conditions});
  const bool varies = varying.log_evidence > constant.log_evidence + kSlopeVaries;
  const Coefficients& found = varies ? varying : constant;
  forecaster.anchor.intercept = found.mean[0];
  forecaster.anchor.slope = forecaster.anchor.trust = 1 + found.mean[1];
  for (std::size_t i = 0; varies && i < slope_terms.size(); ++i) {
    slope_terms[i].coefficient = 2 * found.mean[2 + static_cast<Index>(i)] / slope_terms[i].reach;
    forecaster.anchor.terms[i] = slope_terms[i];
  }
  const std::array places{0, 1, 1};
  Eigen::Matrix3d::Map(forecaster.summary.anchor_covariance.data()) = found.covariance(places, places);
}

/// Without posteriors, the trust is 0.
void learn_anchor(Training& training, std::span<const Cut> cuts, const std::optional<VectorXd>& posterior,
                  Forecaster& forecaster) {
  const VectorXd last = last_log_odds(training, cuts);
  std::vector<Term> terms{{VectorXd::Ones(last.size()), kIntercepts}, {last, kExtraSlopes}};
  if (posterior) terms.push_back({*posterior - last, kTrusts});
  const auto [mean, covariance, log_evidence] = regress(training, last, terms);
  forecaster.anchor.intercept = mean[0];
  forecaster.anchor.slope = 1 + mean[1];
  forecaster.anchor.trust = posterior ? mean[2] : 0;
  Eigen::Matrix3d::Map(forecaster.summary.anchor_covariance.data()).topLeftCorner(mean.size(), mean.size()) =
      covariance;
}

}  // namespace

Forecaster Forecaster::fit(const Model& model, const Resolved& markets, const FitOptions& fit_options,
                           const Execution& execution) {
  validate(fit_options.options);
  require_prior(fit_options.outcome_prior.probability);
  Forecaster result{.model = model, .outcome_prior = fit_options.outcome_prior, .options = fit_options.options};
  const bool is_filtered = price_model(model).filters_prices();
  const bool learns_venue = fit_options.pooling != Pooling::none && fit_options.anchor != Anchoring::only;
  const bool learns_noise = learns_venue && is_filtered && model.spec().filter.learn;
  require(learns_noise || !markets.outcomes.empty() || markets.histories.empty(),
          "without outcomes a fit learns only the noise of a model that reads the fair price, such as the default");
  Training training(result, markets, execution);
  const bool converged = !learns_noise || learn_noise(training);
  prepare_periods(training);
  FairPriceFilter filter =
      learns_venue && model.spec().filter.siblings ? with_siblings(training) : training.model.spec().filter;
  filter.siblings = filter.siblings && fit_options.anchor != Anchoring::only;
  training.model = training.model.with_filter(filter);
  result.model = model.with_filter(filter);
  result.summary = {.n_markets = training.markets.size(), .n_events = training.events, .converged = converged};
  if (markets.outcomes.empty()) return result;
  result.anchor.until_event_time = std::ranges::none_of(training.markets, [](const Example& market) {
    return has_times(market.history) && market.history.time.back() > market.history.event_time.value_or(kUnknown);
  });
  if (fit_options.anchor == Anchoring::only) {
    learn_anchor(training, training.cuts(true), std::nullopt, result);
    return result;
  }

  const std::vector<Index> tilts = tilt_coordinates(training.model.layout());
  const std::vector<Model> held_out = calls_for_types(training, model, tilts, fit_options.pooling)
                                          ? learn_types(training, tilts, fit_options.pooling, result)
                                          : std::vector{result.model};
  if (fit_options.anchor == Anchoring::off) return result;
  // A prior that is not the market's own may be worth anything, and only outcomes can tell how much.
  const auto has_prior = [](const Example& market) { return market.history.prior.has_value(); };
  if (is_filtered && std::ranges::none_of(training.markets, has_prior)) {
    // Without free parameters, more cuts cost next to nothing.
    const std::vector<Cut> cuts = training.cuts(result.model.dimension() > 0);
    recalibrate(training, held_out_posteriors(training, held_out, result.options, cuts), result);
  } else {
    const std::vector<Cut> cuts = training.cuts(true);
    learn_anchor(training, cuts, held_out_posteriors(training, held_out, result.options, cuts).posterior, result);
  }
  return result;
}

}  // namespace pmbip
