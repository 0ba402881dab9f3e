// What the path and the stream share.
#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include "inference/particles.hpp"
#include "market/solve.hpp"

namespace pmbip::detail {

/// Particles for both outcomes. Unlike `solve`, this keys them by the seed alone, as the history is yet to come.
inline std::array<Particles, 2> causal_particles(const Model& model, const Options& options) {
  const MarketTarget target(model.layout());
  return {Particles(target, 0, options.n_particles, options.seed),
          Particles(target, 1, options.n_particles, options.seed)};
}

/// The first of 128, 192, 256, 384, 512, ... that is above `periods`.
inline std::size_t next_check(std::size_t periods) {
  const std::size_t step = std::bit_floor(periods) / 2;
  return periods < 128 ? 128 : (periods / step + 1) * step;
}

/// Particles::advance, with checks for lost modes. Their spacing keeps the mean cost of a period level.
inline void advance_causally(Particles& particles, const Layout& model, Periods periods, Team& team,
                             double* path = nullptr) {
  while (particles.tally.observations < periods.size()) {
    const std::size_t seen = particles.tally.observations;
    const Periods next = periods.first(std::min(next_check(seen), periods.size()));
    const MarketTarget target(model, next);
    particles.advance(target, team, path);
    if (next.size() == next_check(seen)) particles.recover_lost_modes(target, team);
    if (path == nullptr) continue;
    path += next.size() - seen;
    path[-1] = particles.tally.log_m;
  }
}

}  // namespace pmbip::detail
