// Periods as the likelihood kernels read them.
#pragma once

#include <span>
#include <vector>

#include "pmbip/history.hpp"

namespace pmbip::detail {

/// Periods in the kernels' single precision.
using FastPeriod = BasicPeriod<float>;
using Periods = std::span<const FastPeriod>;

/// Covariates whose every member is make(pick), where pick(covariates) reads that member.
template <class To, class Make>
Covariates<To> map_covariates(const Make& make) {
  return {make([](const auto& at) { return at.move; }),           make([](const auto& at) { return at.volume; }),
          make([](const auto& at) { return at.log_volume; }),     make([](const auto& at) { return at.previous_move; }),
          make([](const auto& at) { return at.log_volatility; }), make([](const auto& at) { return at.log_level; })};
}

template <class To, class From>
Covariates<To> convert(const Covariates<From>& at) {
  return map_covariates<To>([&](auto covariate) { return To(covariate(at)); });
}

template <class To, class From>
BasicPeriod<To> convert_period(const BasicPeriod<From>& period) {
  BasicPeriod<To> converted{convert<To>(period), {}};
  for (std::size_t j = 0; j < kMaxCovariates; ++j) converted.named[j] = static_cast<To>(period.named[j]);
  return converted;
}

std::vector<FastPeriod> narrow(std::span<const Period> periods);

}  // namespace pmbip::detail
