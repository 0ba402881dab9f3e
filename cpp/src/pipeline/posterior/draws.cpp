// Weighted draws of the parameters.
#include <algorithm>
#include <cmath>
#include <utility>

#include "paper/inference/weights.hpp"
#include "pipeline/markets.hpp"
#include "pipeline/posterior/thin.hpp"
#include "pmbip/posterior.hpp"
#include "support/check.hpp"
#include "support/random.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// The draws of independent runs under one outcome. Each run's weights sum to its effective size.
class Pool {
 public:
  explicit Pool(std::size_t dimension) : draws_{Draws(dimension, 0), {}} {}

  void add(WeightedDraws run, Random& random) {
    double size = run.effective_size();
    if (!std::isfinite(size)) throw std::runtime_error("the posterior's weights are not finite");
    // Most of a run can weigh next to nothing, and would fill the memory.
    if (const auto most = static_cast<std::size_t>(4 * size); most < run.weights.size()) {
      run = thin(run, most, random.uniform());
      size = run.effective_size();
    }
    const std::size_t first = draws_.points.blocks();
    draws_.points.resize(draws_.points.size() + run.points.size());
    std::copy_n(run.points.block(0), run.points.rows() * run.points.blocks(), draws_.points.block(first));
    for (const float weight : run.weights) {
      draws_.weights.push_back(static_cast<float>(weight * size));
      weighted_ += weight > 0 ? 1 : 0;
    }
    effective_size_ += size;
    draws_.dependence = std::max(1 / effective_size_ - 1 / effective_size(draws_.weights), 0.0);
  }

  [[nodiscard]] bool serves(std::size_t count) const {
    return weighted_ >= count && 2 * effective_size_ >= static_cast<double>(count);
  }
  [[nodiscard]] const WeightedDraws& draws() const { return draws_; }

 private:
  WeightedDraws draws_;
  std::size_t weighted_ = 0;
  double effective_size_ = 0;
};

PosteriorDraws draw_posterior(const Model& model, const Prepared& prepared, const Answers& answers, std::size_t market,
                              std::size_t count, Options options, Team& team) {
  if (model.dimension() == 0) count = 1;
  Random random(options.seed);
  std::array pools{Pool(model.dimension()), Pool(model.dimension())};
  PosteriorDraws posterior;
  for (bool first = true; !pools[0].serves(count) || !pools[1].serves(count); first = false) {
    Sample sample;
    const Marginals marginals = solve(model, prepared.periods, options, team, &sample);
    for (const int y : {0, 1}) pools[y].add(std::move(sample[y]), random);
    if (first) posterior.evidence = answers(market, {prepared.summary, marginals});
    if ((posterior.evidence.status & (Doubt::budget | Doubt::unreliable)) != 0) break;
    options.seed = random();
    team.check();
  }
  for (const int y : {0, 1}) posterior.given[y] = to_parameter_draws(thin(pools[y].draws(), count, random.uniform()));
  return posterior;
}

}  // namespace

std::vector<double> ParameterDraws::theta(const Model& model) const {
  return model.parameters_at(std::vector<double>(points.begin(), points.end()), weights.size());
}

ParameterDraws PosteriorDraws::overall() const {
  ParameterDraws both;
  for (const int y : {0, 1}) {
    const double probability = sigmoid((2 * y - 1) * evidence.posterior_log_odds);
    both.points.insert(both.points.end(), given[y].points.begin(), given[y].points.end());
    for (const double weight : given[y].weights) both.weights.push_back(probability * weight);
    both.dependence += probability * probability * given[y].dependence;
  }
  return both;
}

std::vector<PosteriorDraws> posterior_draws(const Model& model, std::span<const History> histories, std::size_t n_draws,
                                            const Options& options, const Execution& execution) {
  require(n_draws >= 1 && n_draws <= kMaxKeptDraws, "n_draws must lie in [1, ", kMaxKeptDraws, "], not ", n_draws);
  std::vector<PosteriorDraws> results(histories.size());
  const Answers answers(model, histories, raising(options), execution);
  for_each_market(model, histories, raising(options), execution,
                  [&](Team& team, std::size_t market, const Prepared& prepared) {
                    results[market] = draw_posterior(model, prepared, answers, market, n_draws, options, team);
                  });
  return results;
}

}  // namespace pmbip
