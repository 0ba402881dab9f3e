// The posterior on the outcome, equations (5) to (7).
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/model.hpp"

namespace pmbip {

enum class Method : unsigned char {
  automatic,  ///< Adaptive importance sampling, run until log_bf_se <= tol.
  smc,        ///< Algorithm 1.
  laplace,
  vi,  ///< Algorithm 2, with the correction of Remark 5.1.
};

/// From "auto", "smc", "laplace" or "vi".
Method parse_method(std::string_view name);

/// What a faulty history leads to.
enum class OnError : unsigned char {
  raise,   ///< InvalidHistory is thrown.
  status,  ///< It gets NaNs and Doubt::invalid, and the rest carry on.
};

struct Options {
  Method method = Method::automatic;
  double tol = 0.05;                  ///< The standard error of log_bf to reach.
  std::size_t max_draws = 1U << 20U;  ///< The budget of Method::automatic, for each market.
  std::size_t n_particles = 1000;     ///< For SMC; rounded up to a multiple of 16.
  std::uint64_t seed = 0;
  OnError on_error = OnError::raise;
};

/// Throws std::invalid_argument for options out of range.
void validate(const Options& options);

/// Reasons to doubt a result. A status is any combination of them, and 0 is "ok".
struct Doubt {
  enum : std::uint8_t {
    invalid = 1U << 0U,      ///< The history has a fault; every number is NaN.
    no_moves = 1U << 1U,     ///< There is no period, so the posterior is the prior.
    no_volume = 1U << 2U,    ///< The answer rests on prices alone.
    budget = 1U << 3U,       ///< The budget ended before log_bf_se reached tol.
    heavy_tails = 1U << 4U,  ///< The importance weights are so uneven that log_bf_se may be too small.
    unreliable = 1U << 5U,   ///< An approximation failed its own check, or the particles did not mix.
  };
};

/// "ok", or the names of the doubts joined by "+".
std::string describe_status(unsigned status);

/// What one history says about its outcome.
struct Evidence {
  double posterior = 0;  ///< Equation (7).
  double posterior_log_odds = 0;
  double prior = 0;
  double prior_log_odds = 0;
  double last_price = 0;
  double last_log_odds = 0;
  double log_bf = 0;
  double log_bf_se = 0;
  double log_m1 = 0;
  double log_m0 = 0;
  double log_m1_se = 0;
  double log_m0_se = 0;
  double information_gain = 0;  ///< Equation (19), in nats.
  double pareto_k = 0;          ///< The tail index of the importance weights; 0 if they are even, and for SMC.
  double elbo1 = 0;             ///< Equation (20); Method::vi alone sets these two.
  double elbo0 = 0;
  std::uint64_t evaluations = 0;  ///< Draws times periods times outcomes.
  std::uint64_t n_periods = 0;
  std::uint32_t status = 0;
};

/// A market's result depends on its history, the model and the options alone: not on the threads or the batch.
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
