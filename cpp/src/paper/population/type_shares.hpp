// Which types made the training moves, and in which of Definition 3.1's roles.
#pragma once

#include <vector>

#include "paper/population/population.hpp"

namespace pmbip::detail {

/// At the population's mean. Empty if no price moved.
std::vector<TypeShare> share_among_types(Training& training, const PopulationFit& fit);

}  // namespace pmbip::detail
