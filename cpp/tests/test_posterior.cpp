// Draws, the path, the stream and model comparison through the public C++ interface.
#include <numeric>
#include <pmbip/pmbip.hpp>

#include "expect.hpp"

using namespace pmbip;
using namespace pmbip::testing;

namespace {

const std::vector<double> kPrice{0.5, 0.55, 0.55, 0.7, 0.62, 0.8, 0.85};
const std::vector<double> kVolume{0, 2, 0, 6, 1, 8, 3};
const std::array kHistories{History{kPrice, kVolume}};

Model gaussian(const Parameter& mu) {
  return Model(
      {.types = {{.drift = {"constant", {{"mu", mu}}}, .scale = {"constant", {{"sigma", 0.5}}}, .is_signed = true}}});
}

/// With a normal prior, the posterior of a Gaussian's mean is known.
void check_draws() {
  const Model model = gaussian(Prior::truncated_normal(0.1, 0.25, -5, 5));
  const PosteriorDraws posterior = posterior_draws(model, kHistories, 4000).front();
  const std::size_t mu = 1;
  expect(model.parameter_names()[mu] == "mu1", "the row of mu1");
  const double precision = 16 + 6 * 4;
  const double error = 4 / std::sqrt(2000 * precision);
  double overall = 0;
  for (const int y : {0, 1}) {
    const double mean = (16 * 0.1 + 4 * (2 * y - 1) * price_to_log_odds(0.85)) / precision;
    const ParameterSummary summary = summarize(posterior.given[y].theta(model), posterior.given[y].weights, 0.6827)[mu];
    expect_near(summary.mean, mean, error, "mean");
    expect_near(summary.upper, mean + 1 / std::sqrt(precision), 2 * error, "upper");
    overall += mean * (y == 1 ? posterior.evidence.posterior : 1 - posterior.evidence.posterior);
  }
  const ParameterDraws both = posterior.overall();
  expect_near(summarize(both.theta(model), both.weights)[mu].mean, overall, error, "overall mean");
  expect_throws<std::invalid_argument>([&] { summarize(both.theta(model), {}); }, "weights");
  expect_throws<std::invalid_argument>([&] { posterior_draws(model, kHistories, 0); }, "n_draws");
}

void check_stream() {
  const Model model = Model::paper();
  const std::vector<PathPoint> path = posterior_path(model, kHistories).front();
  OnlinePosterior stream(model);
  const Execution cancelling{.progress = [](std::size_t, std::size_t) { return false; }};
  for (std::size_t bar = 0; bar < kPrice.size(); ++bar) {
    expect_throws<Cancelled>([&] { stream.update(0.01, 9, cancelling); }, "cancelled");
    expect_throws<std::invalid_argument>([&] { stream.update(1.5); }, "price 1.5");
    stream.update(kPrice[bar], kVolume[bar]);
    expect(stream.evidence().posterior == path[bar].posterior, "the stream is the path at bar", bar);
    stream = bar % 2 == 0 ? OnlinePosterior::from_bytes(stream.to_bytes()) : OnlinePosterior(stream);
  }
  expect(stream.evidence().log_bf_se == path.back().log_bf_se, "the last error bar");
}

void check_types_and_comparison() {
  const TypeProbabilities types = type_probabilities(Model::market(), kHistories).front();
  expect(types.bar == std::vector<std::size_t>{1, 3, 4, 5, 6}, "the idle bar is skipped");
  expect_near(std::accumulate(types.probability.begin(), types.probability.end(), 0.0), 5, 1e-9, "total");

  const std::array models{gaussian(0.0), gaussian(0.2)};
  const std::array yes{1};
  const std::vector<ModelScore> scores = compare_models(models, {kHistories, yes});
  expect(scores[0].rank == 2 && scores[1].rank == 1, "ranks");
  expect_near(scores[0].difference, -4 * (0.2 * price_to_log_odds(0.85) - 6 * 0.02), 1e-9, "difference");
  expect_throws<std::invalid_argument>([&] { compare_models(std::array{models[0], Model::market()}, {kHistories}); },
                                       "skip_flat");
}

}  // namespace

int main() {
  check_draws();
  check_stream();
  check_types_and_comparison();
  return finish();
}
