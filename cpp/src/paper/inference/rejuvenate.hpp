// Line 12 of Algorithm 1: MCMC moves that leave the current posterior invariant.
#pragma once

#include "paper/inference/particles.hpp"

namespace pmbip::detail {

/// Expects equally weighted particles, with copies of one another side by side.
void rejuvenate(Particles& particles, const Target& target, Team& team);

}  // namespace pmbip::detail
