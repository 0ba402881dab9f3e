// Compiled once for each instruction set, with PMBIP_ARCH (xsimd's name) and PMBIP_ISA (ours) set by the
// build. Keep Eigen out: its objects for different instruction sets must not meet in one program.
#include "kernel/kernels.hpp"

#include "kernel/exact.hpp"
#include "kernel/gradient.hpp"
#include "kernel/likelihood.hpp"
#include "kernel/mixture.hpp"
#include "kernel/sampling.hpp"
#include "kernel/transform.hpp"

#define PMBIP_QUOTED(name) #name
#define PMBIP_NAME(name) PMBIP_QUOTED(name)

namespace pmbip::detail::PMBIP_ISA {

extern const Kernels kTable;
constinit const Kernels kTable{.name = PMBIP_NAME(PMBIP_ISA),
                               .transform = transform,
                               .pull_back = pull_back,
                               .log_likelihood = log_likelihood,
                               .log_likelihoods = log_likelihoods,
                               .log_densities = log_densities,
                               .exact_log_densities = exact_log_densities,
                               .exact_log_likelihoods = exact_log_likelihoods,
                               .responsibilities = responsibilities,
                               .gradient = gradient,
                               .period_slopes = period_slopes,
                               .normals = normals,
                               .draw = draw,
                               .log_prior_ratio = log_prior_ratio,
                               .mixture_moments = mixture_moments,
                               .propose = propose,
                               .weigh = weigh};

}  // namespace pmbip::detail::PMBIP_ISA
