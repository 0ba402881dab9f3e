// Events through the public headers, and their banded solver against a dense one.
#include <Eigen/Dense>
#include <cmath>
#include <pmbip/pmbip.hpp>
#include <vector>

#include "events/band.hpp"
#include "expect.hpp"
#include "support/random.hpp"

using namespace pmbip;
using namespace pmbip::testing;

namespace {

void check_banded_least_squares() {
  constexpr int kSize = 8;
  detail::Random random;
  detail::BandedLeastSquares squares;
  squares.reset(kSize, 3);
  Eigen::Matrix<double, kSize + 2, kSize + 2> curvature = decltype(curvature)::Zero();
  Eigen::Matrix<double, kSize + 2, 1> slope = decltype(slope)::Zero();
  for (std::size_t term = 0; term < 40; ++term) {
    const std::size_t low = term % (kSize - 1);
    const std::size_t high = low + 1 + term % 3;
    decltype(slope) row = decltype(slope)::Zero();
    const double first = row.data()[low] = random.normal();
    const double second = row.data()[high] = random.normal();
    const double target = random.normal();
    const double weight = std::exp(random.normal());
    squares.add({{low, first}, {high, second}}, target, weight);
    curvature += weight * row * row.transpose();
    slope += weight * target * row;
  }
  const Eigen::Matrix<double, kSize, kSize> covariance = curvature.block<kSize, kSize>(1, 1).inverse();
  const Eigen::Matrix<double, kSize, 1> solution = covariance * slope.segment<kSize>(1);
  squares.solve();
  squares.invert();
  for (int j = 0; j + 3 < kSize; ++j) {
    const auto at = static_cast<std::size_t>(j) + 1;
    expect_near(squares.value({{at, 1}, {at + 3, -2}}), solution[j] - 2 * solution[j + 3], 1e-10, "the solution", j);
    expect_near(squares.variance({{at, 1}, {at + 3, -2}}),
                covariance(j, j) - 4 * covariance(j, j + 3) + 4 * covariance(j + 3, j + 3), 1e-10, "a variance", j);
  }
}

void check_points() {
  const std::array<std::array<double, 1>, 3> prices{{{0.2}, {0.6}, {0.2}}};
  const std::array values{-25.0, 0.0, 25.0};
  std::vector<History> decision;
  for (std::size_t i = 0; i < values.size(); ++i)
    decision.push_back({.price = prices[i], .contract = {3, EventKind::exclusive, values[i], values[i]}});
  const Forecaster forecaster{Model::market()};
  std::vector<double> masses;
  for (const EventOutcome& outcome : event_distribution_path(forecaster, decision))
    masses.push_back(outcome.probability);
  EventQuery query;
  query.values = {0};
  query.realised[3] = {25};
  const EventSummaries found = event_summary(forecaster, decision, query);
  const double side = masses.at(0);
  expect_near(found.rows.at(0).sd, 25 * std::sqrt(2 * side), 1e-6, "the standard deviation");
  expect_near(found.cdf.at(0), 1 - side, 1e-6, "the distribution function");
  expect_near(found.rows[0].pit, 1 - side / 2, 1e-6, "the transform");
  expect_near(found.rows[0].crps, 25 * (side * side + (1 - side) * (1 - side)), 1e-6, "the score");
  expect_near(crps(values, masses, 25), found.rows[0].crps, 1e-6, "the score of a list of values");
}

}  // namespace

int main() {
  check_banded_least_squares();
  check_points();

  const std::vector<std::vector<double>> prices{{0.3, 0.32, 0.33}, {0.5, 0.52, 0.5}, {0.25, 0.24}};
  std::vector<History> histories;
  for (const auto& price : prices) histories.push_back({.price = price});
  const auto exclusive = EventKind::exclusive;
  const std::vector<Contract> contracts{{7, exclusive, kUnknown, 0}, {7, exclusive, 0, 1}, {7, exclusive, 1}};
  for (std::size_t i = 0; i < contracts.size(); ++i) histories[i].contract = contracts[i];
  const Model model = Model::market();
  const Forecaster forecaster{model};

  const std::vector<Evidence> evidence = infer(model, histories);
  const double median = event_summary(forecaster, histories, std::array{0.5}).quantiles.at(0);
  expect(median > 0 && median < 0.5, "the median", median);
  expect_near(evidence[0].posterior + evidence[1].posterior + evidence[2].posterior, 1, 1e-12, "the total");

  // One market has one answer.
  LiveMarkets live(model);
  for (const Contract& contract : contracts) live.add(std::to_string(live.size()), {}, contract);
  live.update(std::array<std::size_t, 3>{0, 1, 2}, histories);
  const double answer = evidence[1].posterior;
  expect_near(event_distribution(forecaster, histories).at(1).probability, answer, 1e-12, "the distribution");
  expect_near(forecaster.predict(histories)[1].probability, answer, 1e-12, "predict");
  expect_near(posterior_path(model, histories)[1].back().posterior, answer, 1e-6, "the path's end");
  expect_near(posterior_draws(model, histories)[1].evidence.posterior, answer, 1e-12, "the draws");
  expect_near(stability(model, histories)[1].perturbed.posterior, answer, 1e-12, "stability");
  expect_near(identifiability(model, histories)[1].evidence.posterior, answer, 1e-12, "identifiability");
  expect_near(LiveMarkets::from_bytes(live.to_bytes()).evidence(1).posterior, answer, 1e-12, "live markets");
  expect_near(live.event_distribution().at(1).probability, answer, 1e-12, "their distribution");

  histories[0].contract = {0, EventKind::nested};
  expect_throws<InvalidHistory>([&] { infer(model, histories); }, "needs a strike");
  expect_throws<std::invalid_argument>([] { normalize_exclusive(std::array{0.9, 0.9}, std::array<std::int64_t, 2>{}); },
                                       "too far from 1");
  return finish();
}
