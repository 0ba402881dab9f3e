// The prior's support, as a range for each parameter.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "diagnostics/ranges/interval.hpp"
#include "pmbip/model.hpp"

namespace pmbip::detail {

inline constexpr double kPlausibleDeviations = 3.2905;  // of a normal law, about its central 99.9%

using Box = std::vector<Interval>;  ///< By row.

/// A learnt population keeps a parameter's whole range, unless it gives that parameter no spread at all.
Box support(const Model& model);

/// The same, with each parameter whose prior has tails (a normal prior or a population) cut to its central 99.9%.
Box plausible_support(const Model& model);

bool contains(const Box& box, std::span<const double> theta);

std::vector<std::size_t> threshold_rows(const Layout& model);

}  // namespace pmbip::detail
