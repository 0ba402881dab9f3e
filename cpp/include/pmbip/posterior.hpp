// What the posterior knows besides Y: the parameters, its own path, and who made each move.
//
// These functions throw InvalidHistory for a faulty history, whatever Options::on_error says. A market's
// result depends on neither the threads nor the batch.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/infer.hpp"
#include "pmbip/model.hpp"

namespace pmbip {

inline constexpr std::size_t kMaxKeptDraws = 1'000'000;

/// Weighted draws of the parameters. They are kept as the samplers made them, which takes a tenth of the memory
/// of parameter vectors under Model::market().
struct ParameterDraws {
  std::vector<float> points;    ///< Row-major: for each draw, Model::dimension() values.
  std::vector<double> weights;  ///< They sum to 1.
  /// The draws are worth 1 / (the sum of squared weights + this) independent ones. Resampling makes it positive.
  double dependence = 0;

  /// Row-major: for each draw, the values of parameter_names() in the model that it was drawn under.
  [[nodiscard]] std::vector<double> theta(const Model& model) const;
};

struct PosteriorDraws {
  Evidence evidence;                    ///< What `infer` gives.
  std::array<ParameterDraws, 2> given;  ///< By outcome.

  /// Both outcomes' draws, outcome 0 first, each weighted by its posterior probability.
  [[nodiscard]] ParameterDraws overall() const;
};

/// `n_draws` draws under each outcome. The method runs as often as it takes for them to be worth about half as
/// many independent ones. There are fewer if a run is in doubt, and one if no parameter is free.
std::vector<PosteriorDraws> posterior_draws(const Model& model, std::span<const History> histories,
                                            std::size_t n_draws = 1000, const Options& options = {},
                                            const Execution& execution = {});

struct ParameterSummary {
  double mean = 0;
  double sd = 0;
  double lower = 0;
  double median = 0;
  double upper = 0;
};

/// One summary for each column of `theta`, with a central interval that holds `level` of the weight.
std::vector<ParameterSummary> summarize(std::span<const double> theta, std::span<const double> weights,
                                        double level = 0.95);

/// What was known after one bar.
struct PathPoint {
  double price = 0;
  double log_odds = 0;
  double posterior = 0;
  double posterior_log_odds = 0;
  double log_bf = 0;
  double log_bf_se = 0;  ///< Estimated afresh whenever the particles move or the history has grown by an eighth.
  double information_gain = 0;
  double fair_price = 0;  ///< These four are as in Evidence.
  double fair_lower = 0;
  double fair_upper = 0;
  double fair_variance = 0;
  std::uint32_t status = 0;  ///< The particles' doubts, and at an event's last moment Doubt::contradicted.
  double probability = 0;    ///< A Forecaster's forecast; from a model, the posterior.
};

/// One point for each bar, the first included, from one pass of Algorithm 1 with options.n_particles.
/// The posterior at a bar uses nothing after it, and is what LiveMarkets gives with the same seed.
///
/// An event of K contracts is read again once K / 32 new bars have come, and at its end. So up to 32 contracts are read
/// at every bar. Between two readings, a contract follows its own bars and keeps its siblings' last correction.
std::vector<std::vector<PathPoint>> posterior_path(const Model& model, std::span<const History> histories,
                                                   const Options& options = {}, const Execution& execution = {});

struct TypeProbabilities {
  Evidence evidence;
  std::vector<std::size_t> bar;     ///< The bar at which each period ends.
  std::vector<double> probability;  ///< Row-major: for each period, one value for each type.
};

/// The probability that each type made each move, given the whole history. `outcomes` holds the outcome of
/// each market to condition on; if it is empty, the outcome is averaged over its posterior.
std::vector<TypeProbabilities> type_probabilities(const Model& model, std::span<const History> histories,
                                                  std::span<const int> outcomes = {}, const Options& options = {},
                                                  const Execution& execution = {});

}  // namespace pmbip
