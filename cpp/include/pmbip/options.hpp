// The choice of method and its settings, and the doubts that a method can report.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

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
  enum : std::uint16_t {
    invalid = 1U << 0U,      ///< The history has a fault; every number is NaN.
    no_moves = 1U << 1U,     ///< The price never moved, so the posterior is the prior.
    no_volume = 1U << 2U,    ///< The answer rests on prices alone.
    budget = 1U << 3U,       ///< The budget ended before log_bf_se reached tol.
    heavy_tails = 1U << 4U,  ///< The importance weights are so uneven that log_bf_se may be too small.
    unreliable = 1U << 5U,   ///< An approximation failed its own check, or the particles did not mix.
    stale = 1U << 6U,      ///< The market has been idle for many times its usual gap, so its price may be out of date.
    restarted = 1U << 7U,  ///< SMC had lost posterior mass, and started again from Method::automatic.
    contradicted = 1U << 8U,  ///< The prices of the market's event contradict its stated kind.
    withdrawn = 1U << 9U,     ///< The venue has withdrawn the contract, so its probability is all but 0.
  };
};

/// "ok", or the names of the doubts joined by "+".
std::string describe_status(unsigned status);

}  // namespace pmbip
