#include "pmbip/information.hpp"

#include <algorithm>
#include <cmath>

#include "data/bar_faults.hpp"
#include "diagnostics/identifiability/error_rate.hpp"
#include "pipeline/markets.hpp"
#include "pmbip/simulate.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"
#include "support/random.hpp"

namespace pmbip {

using namespace detail;

namespace {

void check_count(std::size_t count) {
  require(count >= 4 && count <= kMostSimulations, "n_simulations must lie in [4, ", kMostSimulations, "], not ",
          count);
}

/// What a simulated history is conditional on.
struct Conditions {
  std::span<const double> volume;
  std::span<const Column> covariates;
  double first_log_odds;
  double prior_log_odds;
};

/// The values of each of the model's covariates in some periods.
class Columns {
 public:
  Columns(const Model& model, std::span<const Period> periods) : values_(model.spec().covariates.size()) {
    for (std::size_t j = 0; j < values_.size(); ++j) {
      for (const Period& period : periods) values_[j].push_back(period.named[j]);
      columns_.push_back({model.spec().covariates[j].name, values_[j]});
    }
  }
  [[nodiscard]] std::span<const Column> view() const { return columns_; }

 private:
  std::vector<std::vector<double>> values_;
  std::vector<Column> columns_;
};

/// The realised gain (19) of simulation `index`, whose outcome is index % 2.
double simulate_gain(const Model& model, const Conditions& given, std::size_t index, const Options& options,
                     Team& team) {
  const auto [volume, covariates, first_log_odds, prior_log_odds] = given;
  Random random(derive(options.seed, index));
  std::vector<double> point(model.dimension());
  for (double& value : point) value = random.normal();
  const std::vector<double> theta = model.parameters_at(point, 1);
  const std::array<std::int64_t, 2> offsets{0, std::ssize(volume)};
  const int outcome = static_cast<int>(index % 2);
  const std::vector<double> path = simulate(
      model, {volume, offsets, {&outcome, 1}, {&first_log_odds, 1}, theta, covariates}, random(), {.threads = 1});
  const Prepared prepared = prepare(model, {.volume = volume, .log_odds = path, .covariates = covariates}, team);
  const Marginals marginals = solve(model, prepared.periods, options, team);
  return information_gain(prior_log_odds + marginals.log_m[1] - marginals.log_m[0], prior_log_odds);
}

ExpectedGain average_gain(const Model& model, const Conditions& given, std::size_t count, const Options& options,
                          Team& team) {
  std::vector<double> gains(count + count % 2);
  team.split(gains.size(), 100 * block_nanoseconds(given.volume.size()), [&](std::size_t begin, std::size_t end) {
    for (std::size_t i = begin; i < end; ++i) {
      gains[i] = simulate_gain(model, given, i, options, team);
      team.check();
    }
  });
  ExpectedGain expected;
  const double each = static_cast<double>(gains.size()) / 2;
  for (const std::size_t y : {0, 1}) {
    double mean = 0;
    double squares = 0;
    for (std::size_t i = y; i < gains.size(); i += 2) mean += gains[i] / each;
    for (std::size_t i = y; i < gains.size(); i += 2) squares += (gains[i] - mean) * (gains[i] - mean);
    const double prior = sigmoid(y == 1 ? given.prior_log_odds : -given.prior_log_odds);
    expected.gain += prior * mean;
    expected.gain_se = std::hypot(expected.gain_se, prior * std::sqrt(squares / (each * (each - 1))));
    if (prior > 0) expected.prior_entropy -= prior * std::log(prior);
  }
  // The mutual information cannot pass the entropy, though a sample from an uneven prior can.
  expected.gain = std::min(expected.gain, expected.prior_entropy);
  return expected;
}

}  // namespace

std::vector<ExpectedGain> expected_information_gain(const Model& model, std::span<const VolumeDesign> designs,
                                                    std::size_t n_simulations, const Options& options,
                                                    const Execution& execution) {
  validate(options);
  check_count(n_simulations);
  for (std::size_t i = 0; i < designs.size(); ++i) {
    require(designs[i].volume.size() <= kMaxPeriods, "design ", i, " has more than ", kMaxPeriods, " periods");
    for (const std::string& fault :
         {find_prior_fault(designs[i].outcome_prior), find_volume_fault(designs[i].volume)}) {
      require(fault.empty(), "design ", i, ": ", fault);
    }
  }
  std::vector<ExpectedGain> results(designs.size());
  Team team(execution);
  team.for_each(designs.size(), 0, [&](std::size_t i) {
    const double log_odds = logit(designs[i].outcome_prior);
    const Columns zeros(model, std::vector<Period>(model.spec().covariates.empty() ? 0 : designs[i].volume.size()));
    results[i] =
        average_gain(model, {designs[i].volume, zeros.view(), log_odds, log_odds}, n_simulations, options, team);
  });
  return results;
}

std::vector<ExpectedGain> expected_information_gain(const Model& model, std::span<const History> histories,
                                                    std::size_t n_simulations, const Options& options,
                                                    const Execution& execution) {
  check_count(n_simulations);
  std::vector<ExpectedGain> results(histories.size(), {NAN, NAN, NAN});
  for_each_market(model, histories, options, execution, [&](Team& team, std::size_t market, const Prepared& prepared) {
    const auto [replay, volume] = price_model(model).replica(model, histories[market], prepared);
    const Columns columns(model, prepared.periods);
    results[market] =
        average_gain(replay, {volume, columns.view(), prepared.first_log_odds, prepared.summary.prior_log_odds},
                     n_simulations, options, team);
  });
  return results;
}

}  // namespace pmbip
