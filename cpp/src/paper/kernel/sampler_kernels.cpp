// Compiled once for each instruction set, as kernels.cpp is.
#include "paper/kernel/sampler_kernels.hpp"

#include "paper/kernel/mixture.hpp"
#include "paper/kernel/sampling.hpp"

namespace pmbip::detail {

template <>
const SamplerKernels& table_for<SamplerKernels, Isa::PMBIP_ISA>() {
  static constexpr SamplerKernels kTable{.name = PMBIP_ISA_NAME,
                                         .normals = normals,
                                         .draw = draw,
                                         .log_prior_ratio = log_prior_ratio,
                                         .mixture_moments = mixture_moments,
                                         .propose = propose,
                                         .weigh = weigh};
  return kTable;
}

}  // namespace pmbip::detail
