#include "simd/dispatch.hpp"

#include <cstdlib>
#include <stdexcept>
#include <xsimd/xsimd.hpp>

namespace pmbip {

std::vector<std::string> instruction_sets() {
#if defined(__x86_64__) || defined(_M_X64)
  const auto processor = xsimd::available_architectures();
  std::vector<std::string> names;
  if (processor.has(xsimd::avx512dq{})) names.emplace_back("avx512");
  if (processor.has(xsimd::fma3<xsimd::avx2>{})) names.emplace_back("avx2");
  names.emplace_back("baseline");
  return names;
#else
  return {"neon"};
#endif
}

std::string instruction_set() {
  const std::vector<std::string> names = instruction_sets();
  const char* const wanted = std::getenv("PMBIP_ISA");  // NOLINT(concurrency-mt-unsafe)
  if (wanted == nullptr) return names.front();
  if (std::ranges::count(names, wanted) > 0) return wanted;
  throw std::invalid_argument(std::string("PMBIP_ISA is '") + wanted + "', which this processor or build lacks");
}

}  // namespace pmbip
