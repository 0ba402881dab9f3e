// The condensed likelihood against the exact one. The samplers correct its errors, so they would hide a fault in it.
#include <algorithm>
#include <numeric>

#include "expect.hpp"
#include "paper/market/condensed.hpp"
#include "paper/market/gauss_rule.hpp"

using namespace pmbip;
using namespace pmbip::detail;
using namespace pmbip::testing;

namespace {

std::vector<FastPeriod> some_periods(std::size_t count) {
  Random random(1);
  std::vector<double> moves(count);
  std::vector<double> volumes(count);
  for (double& move : moves) move = 0.3 * random.student_t(5);
  for (double& volume : volumes) volume = 2 * random.gamma(2);
  return narrow(prepare_moves({}, moves, volumes));
}

/// With n nodes, the rule sums polynomials of degree 2n - 1 exactly.
void check_gauss_rule() {
  Random random(2);
  std::vector<double> values(1000);
  for (double& value : values) value = random.uniform() * random.uniform();
  const GaussRule rule(values, 4);
  double exact = 0;
  double interpolated = 0;
  for (const double value : values) {
    exact += std::pow(value, 7);
    for (std::size_t j = 0; j < rule.size(); ++j) interpolated += rule.basis(value)[j] * std::pow(rule.node(j), 7);
  }
  expect_near(interpolated, exact, 1e-9, "the sum of seventh powers");

  const GaussRule few({3, 1, 3, 3, 1}, 8);
  expect(few.size() == 2, "two distinct values give two nodes");
  expect_near(few.node(1), 3, 1e-12, "the larger of them");
}

/// A move of 1,000 sends its chunk to the path in logarithms.
void check_weighted_kernel(const Kernels& kernel, const Layout& model) {
  Random random(3);
  std::vector<FastPeriod> periods = some_periods(301);
  periods[200].move = 1000;
  std::vector<float> weights(periods.size());
  for (float& weight : weights) weight = static_cast<float>(3 * random.uniform() - 1);
  const Draws theta = to_parameters(MarketTarget(model), prior_draws(model.dimension, kLanes, random));
  std::array<LaneValues, 2> both{};
  kernel.weighted_log_likelihoods(model, theta.block(0), periods, weights.data(), both[1].data(), both[0].data());
  for (const int y : {0, 1}) {
    LaneValues one{};
    Draws densities(periods.size(), kLanes);
    kernel.weighted_log_likelihood(model, theta.block(0), periods, weights.data(), y, one.data());
    kernel.log_densities(model, theta.block(0), periods, y, densities.block(0));
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      double total = 0;
      for (std::size_t t = 0; t < periods.size(); ++t) total += weights[t] * densities.at(t, lane);
      expect_near(one[lane], total, 2e-3, kernel.name, "one outcome");
      expect_near(both[y][lane], total, 2e-3, kernel.name, "both outcomes");
    }
  }
}

/// Refined over a few rounds at draws of a cloud as tight as a posterior, it is about as accurate at fresh ones.
void check_refinement(const Layout& model) {
  constexpr double kTolerance = 0.4;
  const std::vector<FastPeriod> periods = some_periods(100'000);
  const MarketTarget exact(model, periods);
  Random random(4);
  const auto cloud = [&] {
    Draws points = prior_draws(model.dimension, 64, random);
    for (std::size_t i = 0; i < points.size() * points.rows(); ++i)
      points.at(i % points.rows(), i / points.rows()) /= 300;
    return to_parameters(exact, points);
  };
  Team team({});
  const std::unique_ptr<Surrogate> surrogate = exact.surrogate(1);
  expect(surrogate->refine(cloud(), kTolerance, team).sd > 4 * kTolerance, "one cell is far too coarse");
  for (int round = 0; round < 3 && surrogate->target() != nullptr; ++round)
    surrogate->refine(cloud(), kTolerance, team);
  const Target* const condensed = surrogate->target();
  expect(condensed != nullptr, "it is still worth using");
  if (condensed == nullptr) return;
  std::cout << condensed->observations() << " nodes\n";
  expect(condensed->observations() < periods.size() / 10, "it has few nodes");

  const Draws theta = cloud();
  std::vector<double> errors = log_likelihood_of_each(*condensed, theta, condensed->all(), 1, team);
  std::ranges::transform(errors, log_likelihood_of_each(exact, theta, exact.all(), 1, team), errors.begin(),
                         std::minus{});
  const double mean = std::reduce(errors.begin(), errors.end()) / 64;
  const double sd = std::sqrt(std::inner_product(errors.begin(), errors.end(), errors.begin(), 0.0) / 64 - mean * mean);
  expect(sd < 2 * kTolerance, "the error at fresh draws is", sd);
  const SurrogateError reported = surrogate->refine(theta, HUGE_VAL, team);
  expect_near(reported.mean, mean, 0.05, "the mean error that it reports");
  expect_near(reported.sd, sd, 0.05, "the sd that it reports");
}

}  // namespace

int main() {
  const Model model = Model::paper();
  check_gauss_rule();
  for (const Kernels* kernel : available<Kernels>()) check_weighted_kernel(*kernel, model.layout());
  check_refinement(model.layout());
  return finish();
}
