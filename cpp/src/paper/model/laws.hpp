// Each type's weight, mean and scale in one period, in double precision, and moves drawn from them.
#pragma once

#include <span>

#include "paper/model/layout.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

struct TypeLaw {
  double share;   ///< rho_k(v)
  double centre;  ///< The part of the mean that does not depend on the outcome.
  double drift;   ///< The mean is centre + (2y - 1) * drift.
  double scale;
};

/// Fills one TypeLaw for each type. The period's own move is ignored.
void type_laws_at(const Layout& model, std::span<const double> theta, const Period& period, std::span<TypeLaw> laws);

/// A move from the mixture (3) with these laws.
double draw_move(const Layout& model, std::span<const double> theta, std::span<const TypeLaw> laws, int outcome,
                 Random& random);

}  // namespace pmbip::detail
