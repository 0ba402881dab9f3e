// What a bar may hold, for batches, streams and designs alike. A fault names the period and the value, and is empty if
// there is none.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "pmbip/history.hpp"

namespace pmbip::detail {

/// Of bars that follow `before` others. Expects a count of volumes that fits.
std::string find_bar_fault(const History& bars, std::size_t before = 0);

/// Of a design: one volume for each period.
std::string find_volume_fault(std::span<const double> volume);

std::string find_prior_fault(std::optional<double> prior);

/// Throws std::invalid_argument unless `fault` is empty.
void require_no_fault(const std::string& fault);

inline void require_prior(std::optional<double> prior) { require_no_fault(find_prior_fault(prior)); }

}  // namespace pmbip::detail
