// Compiled once for each instruction set, with PMBIP_ARCH (xsimd's name) and PMBIP_ISA (ours) set by the
// build. Keep Eigen out: its objects for different instruction sets must not meet in one program.
#include "paper/kernel/kernels.hpp"

#include "paper/kernel/exact.hpp"
#include "paper/kernel/gradient.hpp"
#include "paper/kernel/likelihood.hpp"
#include "paper/kernel/transform.hpp"

namespace pmbip::detail {

template <>
const Kernels& table_for<Kernels, Isa::PMBIP_ISA>() {
  static constexpr Kernels kTable{.name = PMBIP_ISA_NAME,
                                  .transform = transform,
                                  .pull_back = pull_back,
                                  .weighted_log_likelihood = log_likelihood,
                                  .weighted_log_likelihoods = log_likelihoods,
                                  .log_densities = log_densities,
                                  .exact_log_densities = exact_log_densities,
                                  .exact_log_likelihoods = exact_log_likelihoods,
                                  .responsibilities = responsibilities,
                                  .gradient = gradient,
                                  .period_slopes = period_slopes};
  return kTable;
}

}  // namespace pmbip::detail
