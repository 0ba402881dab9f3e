// The model's vectorised kernels: one source, compiled for each instruction set and chosen at run time.
//
// Unless it says otherwise, a kernel works on one block of kLanes draws. `point` has Layout::dimension rows
// and lies in the samplers' space, where the prior (with any population) is N(0, I). `theta` has
// Layout::rows() rows. Logarithms are natural here, whatever the base inside.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "paper/kernel/draws.hpp"
#include "paper/kernel/periods.hpp"
#include "simd/dispatch.hpp"

namespace pmbip::detail {

struct Layout;

struct Kernels {
  const char* name;

  void (*transform)(const Layout&, const Lanes* point, Lanes* theta);
  /// The chain rule through `transform`.
  void (*pull_back)(const Layout&, const Lanes* point, const Lanes* by_theta, Lanes* by_point);

  /// sum_t weights[t] log f_y(t); writes kLanes values. Null weights are all 1, which is faster.
  void (*weighted_log_likelihood)(const Layout&, const Lanes* theta, Periods, const float* weights, int outcome,
                                  double* out);
  /// Both outcomes, for about half more than one costs.
  void (*weighted_log_likelihoods)(const Layout&, const Lanes* theta, Periods, const float* weights, double* out1,
                                   double* out0);
  /// Equation (3): out[t].
  void (*log_densities)(const Layout&, const Lanes* theta, Periods, int outcome, Lanes* out);
  /// The same in double precision, for one parameter vector.
  void (*exact_log_densities)(const Layout&, const double* theta, std::span<const Period>, int outcome, double* out);
  /// Their sums under both outcomes.
  void (*exact_log_likelihoods)(const Layout&, const double* theta, std::span<const Period>, double* out1,
                                double* out0);
  /// The probability that type k made move t: out[t * K + k].
  void (*responsibilities)(const Layout&, const Lanes* theta, Periods, int outcome, Lanes* out);
  /// sum_t weights[t] log f_y(t) (null weights are all 1) and its derivative by each row of theta.
  /// The derivative is 0 for fixed rows and thresholds; the shares of omega count as independent.
  void (*gradient)(const Layout&, const Lanes* theta, Periods, const float* weights, int outcome, double* value,
                   Lanes* by_theta);
  /// The derivative of log f_y(t) as period t's covariates change at the rates directions[t]: out[t].
  void (*period_slopes)(const Layout&, const Lanes* theta, Periods, const FastPeriod* directions, int outcome,
                        Lanes* out);

  /// Equation (4).
  void log_likelihood(const Layout& model, const Lanes* theta, Periods periods, int outcome, double* out) const {
    weighted_log_likelihood(model, theta, periods, nullptr, outcome, out);
  }
  void log_likelihoods(const Layout& model, const Lanes* theta, Periods periods, double* out1, double* out0) const {
    weighted_log_likelihoods(model, theta, periods, nullptr, out1, out0);
  }
};

inline const Kernels& kernels() { return chosen<Kernels>(); }

}  // namespace pmbip::detail
