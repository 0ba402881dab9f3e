// The public interface as an embedding program uses it, on whichever kernels PMBIP_ISA or the processor chooses.
#include <cmath>
#include <iostream>
#include <map>
#include <numbers>
#include <pmbip/pmbip.hpp>
#include <stdexcept>
#include <vector>

#include "expect.hpp"
#include "markets.hpp"

using namespace pmbip;
using namespace pmbip::testing;

namespace {

/// One informed type whose only free parameter is its drift, so that (6) is an integral over [0, 1].
Model one_parameter_model() {
  return Model({.types = {{.drift = {"saturating", {{"mu", Prior::uniform(0, 1)}, {"lambda", 0.1}}},
                           .scale = {"constant", {{"sigma", 0.5}}}}}});
}

/// By the midpoint rule, from the Gaussian density written out afresh.
double log_marginal(const History& history, int outcome) {
  constexpr int kNodes = 2000;
  double sum = 0;
  for (int node = 0; node < kNodes; ++node) {
    double log_likelihood = 0;
    for (std::size_t t = 0; t < history.volume.size(); ++t) {
      const double drift = (2 * outcome - 1) * (node + 0.5) / kNodes * (1 - std::exp(-0.1 * history.volume[t]));
      const double z = (history.log_odds[t + 1] - history.log_odds[t] - drift) / 0.5;
      log_likelihood -= z * z / 2 + std::log(0.5 * std::sqrt(2 * std::numbers::pi));
    }
    sum += std::exp(log_likelihood) / kNodes;
  }
  return std::log(sum);
}

void test_methods(const Markets& markets) {
  const Model model = one_parameter_model();
  for (const char* const name : {"auto", "smc", "laplace", "vi"}) {
    const std::vector<Evidence> results = infer(model, markets.histories, {.method = parse_method(name), .tol = 0.01});
    for (std::size_t market = 0; market < results.size(); ++market) {
      const History& history = markets.histories[market];
      const double exact = log_marginal(history, 1) - log_marginal(history, 0);
      // Laplace's error is a bias, which no standard error covers.
      const double tolerance = parse_method(name) == Method::laplace ? 0.2 : 5 * results[market].log_bf_se + 1e-3;
      expect_near(results[market].log_bf, exact, tolerance, name, market);
    }
  }
  const History& history = markets.histories.front();
  OnlinePosterior stream(model);
  stream.update(history);
  expect_near(stream.evidence().log_bf, log_marginal(history, 1) - log_marginal(history, 0),
              5 * stream.evidence().log_bf_se, "the stream");
}

/// With priors this narrow, the float kernels must give the likelihood that double precision does.
void test_kernels(const Markets& markets) {
  const Model paper = Model::paper();
  const std::vector<double> theta = paper_theta();
  std::map<std::string, Prior> narrow;
  for (std::size_t row = 3; row < theta.size(); ++row) {
    if (paper.priors()[row].is_fixed()) continue;
    narrow[paper.parameter_names()[row]] = Prior::uniform(theta[row], theta[row] * (1 + 1e-6));
  }
  const Model model = paper.with_priors(narrow).with_omega(Omega::fixed({theta[0], theta[1], theta[2]}));
  const std::vector<int> yes(markets.histories.size(), 1);
  const std::vector<double> exact = log_likelihood(paper, markets.histories, theta, yes);
  const std::vector<Evidence> results = infer(model, markets.histories);
  for (std::size_t market = 0; market < exact.size(); ++market) {
    expect_near(results[market].log_m1, exact[market], 1e-3 + 5 * results[market].log_m1_se, "the kernel", market);
  }
}

void test_diagnostics(const Markets& markets) {
  const Model model = one_parameter_model();
  const auto first = std::span(markets.histories).first(1);
  // The wrong outcome's best is no drift at all, which leaves mu^2 (1 - e^(-lambda v))^2 / (2 sigma^2).
  const std::vector<double> volume{5, 5};
  const std::vector<double> theta = model.parameters_at(std::vector{0.0}, 1);
  const double drift = 0.5 * (1 - std::exp(-0.5));
  expect_near(kl_gap(model, design_periods(model, volume), theta, 1).separation.gap, 2 * drift * drift, 1e-4,
              "the gap");
  const Comparison perturbed = stability(model, first).front().perturbed;
  expect(perturbed.change > 0 && perturbed.change <= perturbed.bound, "the stability bound");
  const ExpectedGain gain = expected_information_gain(model, first, 32).front();
  expect(gain.gain > 0 && gain.gain < gain.prior_entropy, "the expected gain", gain.gain);
}

void test_errors() {
  const std::vector<double> good{0.5, 0.6};
  const std::vector<double> bad{0.5, 1.5};
  const std::vector<History> histories{{good}, {bad}};
  expect_throws<InvalidHistory>([&] { infer(Model::market(), histories); }, "market 1");
  expect_throws<InvalidHistory>([&] { infer(Model::market(), History{}); }, "market 0");
  expect_throws<std::invalid_argument>([&] { infer(Model::market(), histories[0], {.tol = 0}); }, "tol");
  expect_throws<std::invalid_argument>([&] { infer(Model::market(), histories[0], {}, {-1}); }, "threads");
  expect_throws<std::invalid_argument>([] { Model({.types = {{.drift = {"sideways"}}}}); }, "sideways");
  const std::vector<Evidence> results = infer(Model::market(), histories, {.on_error = OnError::status});
  expect(std::isfinite(results[0].posterior) && results[1].status == Doubt::invalid, "a skipped history");
  expect(infer(Model::market(), std::span<const History>()).empty(), "an empty batch");

  const std::array<std::int64_t, 2> offsets{0, 2};
  const auto simulate_from = [&](double first, double last_volume) {
    simulate(Model::paper(), {std::array{1.0, last_volume}, offsets, std::array{1}, {&first, 1}, paper_theta()}, 0);
  };
  expect_throws<InvalidHistory>([&] { simulate_from(NAN, 1); }, "period 0 has log_odds");
  expect_throws<InvalidHistory>([&] { simulate_from(0, -1); }, "period 2 has volume");
}

}  // namespace

int main() {
  std::cout << "kernels: " << instruction_set() << '\n';
  const Markets markets(4, 25);
  test_methods(markets);
  test_kernels(markets);
  test_diagnostics(markets);
  test_errors();
  return finish();
}
