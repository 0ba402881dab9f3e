// Compiled once for each instruction set, as kernels.cpp is.
#include "kernel/sampler_kernels.hpp"

#include "kernel/mixture.hpp"
#include "kernel/sampling.hpp"

namespace pmbip::detail::PMBIP_ISA {

extern const SamplerKernels kSamplerTable;
constinit const SamplerKernels kSamplerTable{.name = PMBIP_ISA_NAME,
                                             .normals = normals,
                                             .draw = draw,
                                             .log_prior_ratio = log_prior_ratio,
                                             .mixture_moments = mixture_moments,
                                             .propose = propose,
                                             .weigh = weigh};

}  // namespace pmbip::detail::PMBIP_ISA
