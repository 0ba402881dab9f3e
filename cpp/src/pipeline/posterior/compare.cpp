#include "pmbip/compare.hpp"

#include <algorithm>
#include <cmath>
#include <deque>

#include "data/groups.hpp"
#include "pipeline/price_model.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

namespace {

bool is_flat(const History& history, std::size_t bar) {
  return history.log_odds_at(bar) == history.log_odds_at(bar - 1);
}

bool has_flat_bar(const History& history) {
  for (std::size_t bar = 1; bar < history.bars(); ++bar) {
    if (is_flat(history, bar)) return true;
  }
  return false;
}

bool reads_prints(const Model& model) { return !price_model(model).filters_prices(); }

/// Histories as a model of printed prices reads them: without quotes or flat bars. A model
/// that reads the fair price is compared with it on these, so that their evidence is about the same data.
class PrintedHistories {
 public:
  explicit PrintedHistories(std::span<const History> histories) {
    for (const History& history : histories) {
      std::vector<std::size_t> kept{0};
      for (std::size_t bar = 1; bar < history.bars(); ++bar) {
        if (!is_flat(history, bar)) kept.push_back(bar);
      }
      const auto pick = [&](std::span<const double> values) -> std::span<const double> {
        std::vector<double>& picked = values_.emplace_back();
        for (const std::size_t bar : kept) {
          if (bar + values.size() >= history.bars()) picked.push_back(values[bar + values.size() - history.bars()]);
        }
        return picked;
      };
      std::vector<Column>& columns = columns_.emplace_back();
      for (const auto& [name, values] : history.covariates) columns.push_back({name, pick(values)});
      items.push_back({.price = pick(history.price),
                       .volume = pick(history.volume),
                       .log_odds = pick(history.log_odds),
                       .prior = history.prior,
                       .time = pick(history.time),
                       .covariates = columns,
                       .contract = history.contract});
    }
  }

  std::vector<History> items;

 private:
  std::deque<std::vector<double>> values_;
  std::deque<std::vector<Column>> columns_;
};

void check(std::span<const Model> models, const ComparisonSet& markets) {
  const std::size_t count = markets.histories.size();
  require(!models.empty(), "there must be at least one model");
  require(count > 0, "there must be at least one market");
  if (!markets.outcomes.empty()) require_outcomes(markets.outcomes, count);
  require_each_or_none(markets.events.size(), count, "event");
  validate(markets.histories);
  const auto skips = [](const Model& model) { return !reads_prints(model) || model.spec().preparation.skip_flat; };
  require(std::ranges::all_of(models, skips) || std::ranges::none_of(models, skips) ||
              std::ranges::none_of(markets.histories, has_flat_bar),
          "some of the models skip bars with no move and others do not, so their evidence would be about different "
          "data; give those that do not Preparation.real_bars(), or the same skip_flat");
}

/// The variance of w log m_1 + (1 - w) log m_0, whose terms may come from the same draws.
double blend_variance(const Evidence& evidence, double w) {
  return std::max(
      w * square(evidence.log_m1_se) + (1 - w) * square(evidence.log_m0_se) - w * (1 - w) * square(evidence.log_bf_se),
      0.0);
}

ModelScore score(std::span<const Evidence> results, std::span<const int> outcomes) {
  ModelScore total{.log_loss = outcomes.empty() ? NAN : 0};
  double variance = 0;
  for (std::size_t market = 0; market < results.size(); ++market) {
    const Evidence& evidence = results[market];
    // p(h) = p(h, y) / P(y | h) for either y; the likelier one loses no digits.
    const bool yes = outcomes.empty() ? evidence.posterior_log_odds > 0 : outcomes[market] == 1;
    const double joint = log_probabilities(evidence.prior_log_odds)[yes] + (yes ? evidence.log_m1 : evidence.log_m0);
    const double loss = -log_probabilities(evidence.posterior_log_odds)[yes];
    total.log_evidence += total.by_market.emplace_back(outcomes.empty() ? joint + loss : joint);
    total.log_loss += loss / static_cast<double>(results.size());
    variance += blend_variance(evidence, outcomes.empty() ? evidence.posterior : outcomes[market]);
    if ((evidence.status & (Doubt::budget | Doubt::heavy_tails | Doubt::unreliable)) != 0) total.n_doubtful += 1;
  }
  total.monte_carlo_se = std::sqrt(variance);
  return total;
}

/// The cluster-robust standard error of the sum of the paired differences.
double paired_error(const ModelScore& one, const ModelScore& best, std::span<const std::int64_t> events) {
  const std::size_t count = one.by_market.size();
  const double mean = one.difference / static_cast<double>(count);
  Groups by_event;
  for (std::size_t market = 0; market < count; ++market)
    by_event.add(events.empty() ? static_cast<std::int64_t>(market) : events[market], market);
  double squares = 0;
  for (const auto& markets : by_event) {
    double residual = 0;
    for (const std::size_t market : markets) residual += one.by_market[market] - best.by_market[market] - mean;
    squares += residual * residual;
  }
  const auto groups = static_cast<double>(by_event.size());
  return groups > 1 ? std::sqrt(squares * groups / (groups - 1)) : NAN;
}

}  // namespace

std::vector<ModelScore> compare_models(std::span<const Model> models, const ComparisonSet& markets,
                                       const Options& options, const Execution& execution) {
  check(models, markets);
  std::vector<ModelScore> scores;
  Execution overall = execution;
  if (execution.progress) {
    overall.progress = [&](std::size_t done, std::size_t total) {
      return execution.progress(scores.size() * total + done, models.size() * total);
    };
  }
  const bool mixed = std::ranges::any_of(models, reads_prints) && !std::ranges::all_of(models, reads_prints);
  const PrintedHistories printed(mixed ? markets.histories : std::span<const History>());
  for (const Model& model : models) {
    const auto histories = mixed && !reads_prints(model) ? std::span(printed.items) : markets.histories;
    scores.push_back(score(infer(model, histories, options, overall), markets.outcomes));
  }

  const ModelScore& best = *std::ranges::max_element(scores, {}, &ModelScore::log_evidence);
  for (ModelScore& one : scores) {
    const auto better = [&](const ModelScore& other) { return other.log_evidence > one.log_evidence; };
    one.rank = 1 + static_cast<std::size_t>(std::ranges::count_if(scores, better));
    one.difference = one.log_evidence - best.log_evidence;
    one.difference_se = paired_error(one, best, markets.events);
  }
  return scores;
}

}  // namespace pmbip
