// The posterior on the outcome, equations (5) to (7).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/model.hpp"
#include "pmbip/options.hpp"

namespace pmbip {

/// What one history says about its outcome.
struct Evidence {
  double posterior = 0;  ///< Equation (7).
  double posterior_log_odds = 0;
  double prior = 0;
  double prior_log_odds = 0;
  double last_price = 0;
  double last_log_odds = 0;
  double fair_price = 0;  ///< The last price with its noise filtered out.
  double fair_lower = 0;  ///< With fair_upper, a 90% interval for it.
  double fair_upper = 0;
  double fair_variance = 0;  ///< Of the fair log-odds.
  double log_bf = 0;
  double log_bf_se = 0;
  double log_m1 = 0;
  double log_m0 = 0;
  double log_m1_se = 0;
  double log_m0_se = 0;
  double information_gain = 0;  ///< Equation (19), in nats.
  double pareto_k = 0;          ///< The tail index of the importance weights; 0 if they are even.
  double effective_size = 0;    ///< The independent draws that the weighted ones are worth; 0 if none were needed.
  double elbo1 = 0;             ///< Equation (20); Method::vi alone sets these two.
  double elbo0 = 0;
  std::uint64_t evaluations = 0;  ///< Draws times periods times outcomes.
  std::uint64_t n_periods = 0;
  std::uint32_t status = 0;
};

/// A market's result depends on its event's histories, the model and the options alone: not on the threads or the rest
/// of the batch.
std::vector<Evidence> infer(const Model& model, std::span<const History> histories, const Options& options = {},
                            const Execution& execution = {});
Evidence infer(const Model& model, const History& history, const Options& options = {},
               const Execution& execution = {});

/// Equation (19), from log-odds.
double information_gain(double posterior_log_odds, double prior_log_odds);

enum class Precision : unsigned char {
  full,    ///< Double precision.
  single,  ///< The kernel that the methods run: several times as fast for 16 or more parameter vectors.
};

/// Equation (4), for each history (rows) and each parameter vector in `thetas` (columns).
std::vector<double> log_likelihood(const Model& model, std::span<const History> histories,
                                   std::span<const double> thetas, std::span<const int> outcomes,
                                   Precision precision = Precision::full, const Execution& execution = {});

}  // namespace pmbip
