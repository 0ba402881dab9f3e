// The weights of outside forecasts.
//
// A forecast's log-odds are first regressed on the market's. Only the residual, its surprise, is then matched with the
// outcomes. So one weight serves whether the forecast is biased, too bold or too timid, and whether it repeats what the
// market knows or is independent of it. A useless forecast also gets no credit for recalibrating the price.
#include <algorithm>
#include <array>
#include <cmath>
#include <set>

#include "pipeline/fit/steps.hpp"
#include "pipeline/outside.hpp"

namespace pmbip::detail {
namespace {

using Eigen::ArrayXd;

/// For the change in log-odds that a surprise of one standard deviation is worth: none, some, or a great deal.
constexpr auto kWorths = std::to_array<Hypothesis>({{0.3, 0, 0.02}, {0.45, 0, 0.5}, {0.25, 0, 1.5}});
constexpr auto kUnknownLine = std::to_array<Hypothesis>({{1, 0, 0.5}});
/// The weight may change by about its own size between fresh forecasts and old ones.
constexpr double kAgeing = 1.5;
/// Imaginary events in which the forecast is the market's, with a surprise of 1 in log-odds.
constexpr double kImaginaryEvents = 2;
/// A forecast that all but copies the market is given this surprise, so that its weight stays moderate.
constexpr double kLeastSurprise = 0.1;
/// If news of variance v is still to come, the right log-odds are those expected after it over sqrt(1 + k v). This is
/// k = (16 sqrt(3) / (15 pi))^2, from the normal approximation to the logistic law.
constexpr double kAttenuation = 0.346;
/// The sharpening follows from the weights, and they depend a little on it.
constexpr int kRounds = 3;

double quantile(std::vector<double> values, double level) {
  const auto place = values.begin() + std::lround(level * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

/// One forecast at every row. The arrays are 0 where it is missing.
struct Surprises {
  ArrayXd weight;  ///< The row's information about its log-odds.
  ArrayXd oldness;
  ArrayXd value;
  double scale = 1;  ///< Their standard deviation.
  double mean_oldness = 0;

  [[nodiscard]] double mean(const ArrayXd& values) const { return (weight * values).sum() / (weight.sum() + 1e-300); }
};

/// The forecast's probability and its age at each row.
struct Values {
  std::vector<double> probability, age;
};

Values read_values(const Training& training, std::span<const Cut> cuts, const VectorXd& market, std::string_view name) {
  Values values{std::vector(market.size(), kUnknown), std::vector(market.size(), kUnknown)};
  std::vector<Column> columns;
  for (Index row = 0; row < market.size(); ++row) {
    if (std::isnan(market[row])) continue;
    const std::size_t i = row % training.markets.size();
    const auto bars = static_cast<std::size_t>(cuts[row / training.markets.size()][i].bars);
    const OutsideValue latest = OutsideValue().take(training.markets[i].history.first(bars, columns), name);
    values.probability[row] = latest.probability;
    values.age[row] = latest.age(bars);
  }
  return values;
}

/// The last cut is that of the last bars, which could not have been chosen at the time. It keeps only the markets with
/// a forecast that came too late for the other cuts. Rows with no forecast are dropped too.
void drop_rows(std::span<const Values> forecasts, Index markets, VectorXd& market) {
  for (Index row = 0; row < market.size(); ++row) {
    const auto is_needed = [&](const Values& values) {
      bool is_new = !std::isnan(values.probability[row]);
      for (Index earlier = row - markets; row >= market.size() - markets && earlier >= 0; earlier -= markets)
        is_new = is_new && std::isnan(values.probability[earlier]);
      return is_new;
    };
    if (std::ranges::none_of(forecasts, is_needed)) market[row] = kUnknown;
  }
}

/// Sets the forecast's limit, its two ages and its count of events. Returns the rows that have it.
std::vector<Index> describe(const Training& training, const VectorXd& market, const Values& values,
                            OutsideForecast& forecast) {
  std::vector<Index> rows;
  std::vector<double> sizes, ages;
  std::set<std::size_t> events;
  for (Index row = 0; row < market.size(); ++row) {
    const double probability = values.probability[row];
    if (std::isnan(market[row] + probability)) continue;
    rows.push_back(row);
    events.insert(training.markets[row % training.markets.size()].event);
    ages.push_back(values.age[row]);
    if (std::min(probability, 1 - probability) > kPriceBound) sizes.push_back(std::abs(price_to_log_odds(probability)));
  }
  if (rows.empty()) return rows;
  // Twice the odds of nearly the surest forecast that left some doubt, as when 0 of n is read as half of one in n.
  forecast.limit = std::log(2.0) + (sizes.empty() ? 0 : quantile(sizes, 0.98));
  forecast.fresh_age = quantile(ages, 0.1);
  forecast.old_age = quantile(ages, 0.9);
  forecast.n_events = events.size();
  return rows;
}

/// Sets what the market leads one to expect of the forecast, by weighted least squares.
Surprises find_surprises(const Training& training, const VectorXd& market, const Values& values,
                         OutsideForecast& forecast) {
  const Index count = market.size();
  Surprises surprises{ArrayXd::Zero(count), ArrayXd::Zero(count), ArrayXd::Zero(count)};
  MatrixXd design = MatrixXd::Zero(count, 4);
  for (const Index row : describe(training, market, values, forecast)) {
    const double level = Adjustment::level(market[row]);
    const double old = surprises.oldness[row] = oldness(forecast, values.age[row]);
    surprises.weight[row] = training.markets[row % training.markets.size()].weight * sigmoid(level) * sigmoid(-level);
    surprises.value[row] = clipped_log_odds(forecast, values.probability[row]) - level;
    design.row(row) << 1 - old, (1 - old) * level, old, old * level;
  }
  const auto events = static_cast<double>(forecast.n_events);
  const double share = events / (events + kImaginaryEvents);
  const MatrixXd weighted =
      design.transpose() * (share / (surprises.weight.sum() + 1e-300) * surprises.weight).matrix().asDiagonal();
  const VectorXd line = solve_positive(product(weighted, design) + (1 - share) * MatrixXd::Identity(4, 4) / 4,
                                       product(weighted, surprises.value.matrix()));
  forecast.fresh = {.intercept = line[0], .slope = 1 + line[1]};
  forecast.old = {.intercept = line[2], .slope = 1 + line[3]};
  surprises.value -= product(design, line).array();
  surprises.scale =
      std::hypot(std::sqrt(std::lerp(1.0, surprises.mean(surprises.value.square()), share)), kLeastSurprise);
  surprises.mean_oldness = surprises.mean(surprises.oldness);
  return surprises;
}

Term term_of(const Surprises& surprises) {
  Term term{(surprises.value / surprises.scale).matrix().replicate(1, 2), kWorths};
  term.features.col(1).array() *= kAgeing * (surprises.oldness - surprises.mean_oldness);
  return term;
}

/// From the two coefficients of its term, which begin at `first`.
void set_weights(const Surprises& surprises, const Coefficients& found, Index first, OutsideForecast& forecast) {
  const double ageing = kAgeing * found.mean[first + 1] / surprises.scale;
  forecast.weight = found.mean[first] / surprises.scale;
  forecast.fresh.weight = forecast.weight - ageing * surprises.mean_oldness;
  forecast.old.weight = forecast.fresh.weight + (forecast.old_age > forecast.fresh_age ? ageing : 0);
}

/// A forecast's part of the sharpening is its part of the variance of all the forecasts' news. Returns it for each row.
ArrayXd set_sharpening(const Surprises& surprises, const ArrayXd& own_news, const ArrayXd& news,
                       OutsideForecast& forecast) {
  const auto sharpening = [&](const ArrayXd& nearness) {
    const double total = surprises.mean(nearness) + 1e-300;
    const double variance = surprises.mean(nearness * news.square()) / total;
    return kAttenuation * surprises.mean(nearness * own_news * news) / total /
           (1 + std::sqrt(1 + kAttenuation * variance));
  };
  forecast.fresh.sharpening = sharpening(1 - surprises.oldness);
  forecast.old.sharpening = sharpening(surprises.oldness);
  const ArrayXd by_age =
      forecast.fresh.sharpening * (1 - surprises.oldness) + forecast.old.sharpening * surprises.oldness;
  return (surprises.weight > 0).select(by_age, 0);
}

}  // namespace

void learn_pooling(Training& training, std::span<const Cut> cuts, VectorXd market,
                   std::span<OutsideForecast> forecasts) {
  std::vector<Values> values;
  for (const OutsideForecast& forecast : forecasts)
    values.push_back(read_values(training, cuts, market, forecast.name));
  drop_rows(values, std::ssize(training.markets), market);
  std::vector<Surprises> surprises;
  std::vector<Term> terms;
  for (std::size_t k = 0; k < forecasts.size(); ++k)
    terms.push_back(term_of(surprises.emplace_back(find_surprises(training, market, values[k], forecasts[k]))));

  VectorXd offset = market;
  for (int round = 0; round < kRounds; ++round) {
    const Coefficients found = regress_by_event(training, offset, terms);
    MatrixXd news(market.size(), forecasts.size());
    for (Index k = 0; k < news.cols(); ++k) {
      set_weights(surprises[k], found, 2 * k, forecasts[k]);
      news.col(k) = product(terms[k].features, found.mean.segment(2 * k, 2));
    }
    ArrayXd sharpening = ArrayXd::Zero(market.size());
    for (Index k = 0; k < news.cols(); ++k)
      sharpening += set_sharpening(surprises[k], news.col(k), news.rowwise().sum(), forecasts[k]);
    offset = market.array() + sharpening * market.unaryExpr(&Adjustment::level).array();
  }

  // The errors allow for an intercept and a slope that are not known either.
  terms.push_back({MatrixXd::Ones(market.size(), 2), kUnknownLine});
  terms.back().features.col(1) = market.unaryExpr(&Adjustment::level);
  const VectorXd variances = regress_by_event(training, offset, terms).covariance.diagonal();
  for (Index k = 0; k < std::ssize(forecasts); ++k)
    forecasts[k].weight_se = std::sqrt(variances[2 * k]) / surprises[k].scale;
}

}  // namespace pmbip::detail
