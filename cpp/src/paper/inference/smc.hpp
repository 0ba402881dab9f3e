// method="smc": Algorithm 1, fed as the observations come. The batch method, the path and the stream all run this.
//
// Particles can lose a mode that only later observations favour, and their genealogy cannot show it. So from time to
// time their log m is checked against adaptive importance sampling, which starts afresh from the prior.
#pragma once

#include <array>
#include <cstdint>
#include <functional>

#include "paper/inference/particles.hpp"
#include "paper/inference/rivals.hpp"

namespace pmbip::detail {

/// The whole state. It does not depend on how the observations were divided among calls.
struct Smc {
  std::array<Particles, 2> particles;  ///< By hypothesis, as are the rivals.
  std::array<Rivals, 2> rivals{};
  std::uint64_t checked_observations = 0;   ///< The count at the last check.
  std::uint64_t checked_rejuvenations = 0;  ///< Likewise, of both sets of particles.
  std::uint64_t doubts = 0;                 ///< That the checks have raised.

  enum class Checks : unsigned char { when_due, never };

  Smc() = default;
  Smc(const Target& target, std::size_t count, std::uint64_t seed);

  /// Takes those of the target's observations that are new, and checks when that is due. After each it calls
  /// `observer`, if given, with whether the particles moved or were checked.
  void advance(const Target& target, Team& team, const std::function<void(bool renewed)>& observer = {},
               Checks checks = Checks::when_due);
  /// Widens the error to what the check finds. Particles that fall far short of it restart from its draws.
  void check(const Target& target, Team& team);

  [[nodiscard]] std::size_t observations() const { return particles[0].counters.observations; }
  [[nodiscard]] double log_bf() const { return particles[1].counters.log_m - particles[0].counters.log_m; }
  [[nodiscard]] double log_bf_se() const;
  [[nodiscard]] unsigned status() const;
  [[nodiscard]] Marginals marginals() const;
};

}  // namespace pmbip::detail
