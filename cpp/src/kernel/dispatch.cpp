// Chooses the kernels for this processor.
#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <xsimd/xsimd.hpp>

#include "kernel/kernels.hpp"
#include "model/layout.hpp"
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

Draws to_parameters(const Layout& model, const Draws& points) {
  Draws theta(model.rows(), points.size());
  for (std::size_t block = 0; block < points.blocks(); ++block) {
    kernels().transform(model, points.block(block), theta.block(block));
  }
  return theta;
}

std::vector<FastPeriod> narrow(std::span<const Period> periods) {
  std::vector<FastPeriod> narrowed(periods.size());
  std::ranges::transform(periods, narrowed.begin(), convert<float, double>);
  return narrowed;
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
