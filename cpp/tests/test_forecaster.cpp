// A forecaster fitted in C++, and one that Python saved.
#include <cmath>
#include <filesystem>
#include <pmbip/pmbip.hpp>
#include <random>
#include <stdexcept>
#include <vector>

#include "expect.hpp"
#include "support/random.hpp"

using namespace pmbip;
using namespace pmbip::testing;

namespace {

/// Random walks whose outcomes follow twice the last log-odds.
Forecaster fit_timid_prices(const FitOptions& settings, const Execution& execution = {},
                            const Model& model = Model::market()) {
  detail::Random random;
  std::vector<std::vector<double>> paths(1000);
  std::vector<History> histories;
  std::vector<int> outcomes;
  for (std::vector<double>& path : paths) {
    path = {random.normal()};
    for (int t = 0; t < 10; ++t) path.push_back(path.back() + 0.2 * random.normal());
    histories.push_back({.log_odds = path});
    outcomes.push_back(random.uniform() < sigmoid(2 * path.back()) ? 1 : 0);
  }
  return Forecaster::fit(model, {histories, outcomes}, settings, execution);
}

/// The price stays at one half, and the poll is each market's true probability.
void test_outside_forecast() {
  std::mt19937_64 random(0);
  const std::vector<double> price{0.5, 0.5, 0.5};
  std::vector<double> polls(1000);
  std::vector<Column> columns(polls.size());
  std::vector<History> histories;
  std::vector<int> outcomes;
  for (std::size_t i = 0; i < polls.size(); ++i) {
    polls[i] = 0.1 + 0.1 * static_cast<double>(i % 9);
    columns[i] = {"poll", {&polls[i], 1}};
    histories.push_back({.price = price, .outside = {&columns[i], 1}});
    outcomes.push_back(static_cast<double>(random()) < 0x1p64 * polls[i] ? 1 : 0);
  }
  const Forecaster fitted = Forecaster::fit(Model::market(), {histories, outcomes}, {.outside = {"poll"}});
  expect_near(fitted.outside[0].weight, 1, 4 * fitted.outside[0].weight_se, "the poll's weight");
  const double expected = fitted.predict(histories[8]).probability;
  expect_near(expected, 0.9, 0.05, "the pooled forecast");
  OnlinePosterior stream(Forecaster::from_json(fitted.to_json()));
  stream.update(histories[8]);
  expect_near(OnlinePosterior::from_bytes(stream.to_bytes()).forecast().probability, expected, 1e-9, "a saved stream");
}

}  // namespace

int main() {
  test_outside_forecast();
  const std::vector<double> price{0.5, 0.55, 0.55, 0.7, 0.66};
  const std::vector<double> volume{4, 0, 9, 2};
  const History history{price, volume};

  Forecaster fitted = fit_timid_prices({.outcome_prior = {.probability = 0.4}});
  expect_near(fitted.anchor.slope, 2, 4 * std::sqrt(fitted.summary.anchor_covariance[4]), "the slope");
  expect_near(fitted.predict(history).evidence.prior, 0.4, 1e-12, "the prior rule");
  expect_throws<Cancelled>(
      [] {
        fit_timid_prices({.pooling = Pooling::none, .options = {.method = Method::smc, .n_particles = 20'000}},
                         {1, [](auto, auto) { return false; }}, Model::paper());
      },
      "cancelled");

  expect_throws<std::invalid_argument>([] { fit_timid_prices({.outcome_prior = {.probability = 0}}); }, "strictly");

  const auto file = std::filesystem::temp_directory_path() / ("pmbip" + std::to_string(std::random_device()()));
  fitted.save(file);
  expect(Forecaster::load(file).predict(history).log_odds == fitted.predict(history).log_odds, "a loaded model");
  std::filesystem::remove(file);
  expect_throws<std::filesystem::filesystem_error>([&] { Forecaster::load(file); }, file.string());
  expect_throws<std::filesystem::filesystem_error>([&] { fitted.save(file / "model"); }, "cannot write");

  fitted.outcome_prior = {.column = "poll"};
  expect_throws<std::invalid_argument>([&] { (void)fitted.predict(history); }, "'poll'");

  // tests/forecast/test_saved.py expects the same number from Python.
  Forecaster saved =
      Forecaster::load(std::filesystem::path(__FILE__).parent_path() / "../../tests/forecast/model_format_1.json");
  saved.options.tol = 0.002;
  const Forecast forecast = saved.predict(history);
  expect_near(forecast.probability, 0.5361, 0.02, "format 1");
  expect(saved.forecast(forecast.evidence).probability == forecast.probability, "a forecast from evidence");
  return finish();
}
