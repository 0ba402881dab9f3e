// The start that the path and the stream share.
#pragma once

#include <array>

#include "inference/particles.hpp"

namespace pmbip::detail {

/// Particles for both outcomes. Unlike `solve`, this keys them by the seed alone, as the history is yet to come.
inline std::array<Particles, 2> causal_particles(const Model& model, const Options& options) {
  return {Particles(model.layout(), 0, options.n_particles, options.seed),
          Particles(model.layout(), 1, options.n_particles, options.seed)};
}

}  // namespace pmbip::detail
