#include "pmbip/options.hpp"

#include <algorithm>
#include <array>

#include "support/check.hpp"
#include "support/method_names.hpp"

namespace pmbip {

using namespace detail;

namespace {

constexpr std::size_t kMostDraws = std::size_t{1} << 24U;
constexpr std::size_t kMostParticles = std::size_t{1} << 22U;
constexpr std::array<std::string_view, 10> kDoubtNames{"invalid",      "no_moves",   "no_volume", "budget",
                                                       "heavy_tails",  "unreliable", "stale",     "restarted",
                                                       "contradicted", "withdrawn"};

}  // namespace

Method parse_method(std::string_view name) {
  const auto position = std::ranges::find(kMethodNames, name) - kMethodNames.begin();
  require(position < std::ssize(kMethodNames), "method must be 'auto', 'smc', 'laplace' or 'vi', not '", name, "'");
  return static_cast<Method>(position);
}

void validate(const Options& options) {
  require(options.tol > 0, "tol must be positive, not ", options.tol);
  require(options.max_draws >= 1024 && options.max_draws <= kMostDraws, "max_draws must lie in [1024, ", kMostDraws,
          "], not ", options.max_draws);
  require(options.n_particles >= 64 && options.n_particles <= kMostParticles, "n_particles must lie in [64, ",
          kMostParticles, "], not ", options.n_particles);
}

std::string describe_status(unsigned status) {
  std::string text;
  for (std::size_t bit = 0; bit < kDoubtNames.size(); ++bit) {
    if ((status >> bit & 1U) != 0) text.append(text.empty() ? "" : "+").append(kDoubtNames[bit]);
  }
  return text.empty() ? "ok" : text;
}

}  // namespace pmbip
