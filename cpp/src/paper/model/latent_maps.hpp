// The constants that carry a standard normal z to each prior: z -> Phi(z) -> the prior's quantile.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "paper/model/layout.hpp"

namespace pmbip::detail {

ScalarMap scalar_map(const std::string& name, const Prior& prior, std::size_t row);

/// Throws unless these are concentrations of a Dirichlet prior.
void check_concentration(std::span<const double> concentration);

/// Stick j takes a Beta(alpha_j, alpha_{j+1} + ... + alpha_K) share of what the earlier ones left.
std::vector<StickMap> stick_maps(std::span<const double> concentration);

}  // namespace pmbip::detail
