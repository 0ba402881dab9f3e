// What a bar may hold, for batches, streams and designs alike. A fault names the period and the value, and is empty if
// there is none.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>

#include "pmbip/history.hpp"

namespace pmbip::detail {

/// The values of the column with this name; none if there is no such column.
std::span<const double> find_column(std::span<const Column> columns, std::string_view name);

/// Of bars that follow `before` others, the latest known time of which is `latest`. Expects a count of volumes that
/// fits.
std::string find_bar_fault(const History& bars, std::span<const Covariate> covariates = {}, std::size_t before = 0,
                           double latest = kUnknown);

/// Of a covariate whose first value belongs to period `first`.
std::string find_covariate_fault(const Column& column, std::size_t first = 1);

/// Of a design: one volume for each period.
std::string find_volume_fault(std::span<const double> volume);

std::string find_prior_fault(std::optional<double> prior);

std::string find_contract_fault(const Contract& contract);
std::string crowded_event_fault();

/// Throws std::invalid_argument unless `fault` is empty.
void require_no_fault(const std::string& fault);

inline void require_prior(std::optional<double> prior) { require_no_fault(find_prior_fault(prior)); }

}  // namespace pmbip::detail
