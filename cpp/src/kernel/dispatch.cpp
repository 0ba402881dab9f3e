// Chooses the kernels for this processor.
#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <xsimd/xsimd.hpp>

#include "kernel/kernels.hpp"
#include "pmbip/execution.hpp"
#include "support/check.hpp"

namespace pmbip::detail {

#if defined(__x86_64__) || defined(_M_X64)
namespace avx512 {
extern const Kernels kTable;
}
namespace avx2 {
extern const Kernels kTable;
}
namespace baseline {
extern const Kernels kTable;
}

std::vector<const Kernels*> available_kernels() {
  const auto processor = xsimd::available_architectures();
  std::vector<const Kernels*> tables;
  if (processor.has(xsimd::avx512dq{})) tables.push_back(&avx512::kTable);
  if (processor.has(xsimd::fma3<xsimd::avx2>{})) tables.push_back(&avx2::kTable);
  tables.push_back(&baseline::kTable);
  return tables;
}
#else
namespace neon {
extern const Kernels kTable;
}

std::vector<const Kernels*> available_kernels() { return {&neon::kTable}; }
#endif

const Kernels& kernels() {
  static const Kernels& chosen = []() -> const Kernels& {
    const std::vector<const Kernels*> tables = available_kernels();
    const char* const wanted = std::getenv("PMBIP_ISA");  // NOLINT(concurrency-mt-unsafe)
    if (wanted == nullptr) return *tables.front();
    const auto found = std::ranges::find(tables, std::string_view(wanted), &Kernels::name);
    require(found != tables.end(), "PMBIP_ISA is '", wanted, "', which this processor or build lacks");
    return **found;
  }();
  return chosen;
}

}  // namespace pmbip::detail

namespace pmbip {

std::vector<std::string> instruction_sets() {
  std::vector<std::string> names;
  for (const detail::Kernels* table : detail::available_kernels()) names.emplace_back(table->name);
  return names;
}

std::string instruction_set() { return detail::kernels().name; }

}  // namespace pmbip
