// The calibration: an intercept, a slope, and how far to trust the posterior against the last price.
#include <algorithm>
#include <cmath>

#include "pipeline/fit/steps.hpp"

namespace pmbip::detail {
namespace {

/// For each standard deviation of a condition.
constexpr auto kSlopeTerms = std::to_array<Hypothesis>({{1, 0, 0.15}});
/// The log Bayes factor at which the slope is let vary.
constexpr double kSlopeVaries = 1;
/// A condition that hardly varied in training is given this range, so that its coefficient stays small.
constexpr double kLeastReach = 0.1;
constexpr auto kTrusts = std::to_array<Hypothesis>({{0.4, 0, 0.02}, {0.4, 1, 0.02}, {0.2, 0.5, 0.4}});

/// A row for each market at each cut, cut by cut. It is NaN where the market is not open.
VectorXd last_log_odds(const Training& training, std::span<const Cut> cuts) {
  VectorXd values(training.markets.size() * cuts.size());
  for (Index row = 0; const Cut& cut : cuts) {
    for (std::size_t i = 0; i < cut.size(); ++i)
      values[row++] = cut[i].is_open ? training.markets[i].history.log_odds_at(cut[i].bars - 1) : kUnknown;
  }
  return values;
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
  const VectorXd& posterior = rows.log_odds;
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
void weigh_last_price(Training& training, std::span<const Cut> cuts, const std::optional<VectorXd>& posterior,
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

void learn_anchor(Training& training, std::span<const Model> models, Anchoring anchoring, Forecaster& forecaster) {
  if (anchoring == Anchoring::off) return;
  if (anchoring == Anchoring::only) return weigh_last_price(training, training.cuts(true), std::nullopt, forecaster);
  // A prior that is not the market's own may be worth anything, and only outcomes can tell how much.
  const auto has_prior = [](const Example& market) { return market.history.prior.has_value(); };
  const bool is_fair =
      price_model(forecaster.model).filters_prices() && std::ranges::none_of(training.markets, has_prior);
  // Without free parameters, more cuts cost next to nothing.
  const std::vector<Cut> cuts = training.cuts(!is_fair || forecaster.model.dimension() > 0);
  const HeldOut rows = held_out_forecasts(training, models, {}, forecaster.options, cuts);
  if (is_fair) return recalibrate(training, rows, forecaster);
  weigh_last_price(training, cuts, rows.log_odds, forecaster);
}

}  // namespace pmbip::detail
