// Chooses the kernels for this processor.
#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <xsimd/xsimd.hpp>

#include "kernel/filter_kernels.hpp"
#include "kernel/kernels.hpp"
#include "kernel/sampler_kernels.hpp"
#include "kernel/stability_kernels.hpp"
#include "pmbip/execution.hpp"
#include "support/check.hpp"

namespace pmbip::detail {

#if defined(__x86_64__) || defined(_M_X64)
namespace avx512 {
extern const Kernels kTable;
extern const SamplerKernels kSamplerTable;
extern const FilterKernels kFilterTable;
extern const StabilityKernels kStabilityTable;
}  // namespace avx512
namespace avx2 {
extern const Kernels kTable;
extern const SamplerKernels kSamplerTable;
extern const FilterKernels kFilterTable;
extern const StabilityKernels kStabilityTable;
}  // namespace avx2
namespace baseline {
extern const Kernels kTable;
extern const SamplerKernels kSamplerTable;
extern const FilterKernels kFilterTable;
extern const StabilityKernels kStabilityTable;
}  // namespace baseline

namespace {

template <class Table>
std::vector<const Table*> runnable(const Table& for_avx512, const Table& for_avx2, const Table& for_baseline) {
  const auto processor = xsimd::available_architectures();
  std::vector<const Table*> tables;
  if (processor.has(xsimd::avx512dq{})) tables.push_back(&for_avx512);
  if (processor.has(xsimd::fma3<xsimd::avx2>{})) tables.push_back(&for_avx2);
  tables.push_back(&for_baseline);
  return tables;
}

}  // namespace

std::vector<const Kernels*> available_kernels() { return runnable(avx512::kTable, avx2::kTable, baseline::kTable); }
std::vector<const SamplerKernels*> available_sampler_kernels() {
  return runnable(avx512::kSamplerTable, avx2::kSamplerTable, baseline::kSamplerTable);
}
std::vector<const FilterKernels*> available_filter_kernels() {
  return runnable(avx512::kFilterTable, avx2::kFilterTable, baseline::kFilterTable);
}
std::vector<const StabilityKernels*> available_stability_kernels() {
  return runnable(avx512::kStabilityTable, avx2::kStabilityTable, baseline::kStabilityTable);
}
#else
namespace neon {
extern const Kernels kTable;
extern const SamplerKernels kSamplerTable;
extern const FilterKernels kFilterTable;
extern const StabilityKernels kStabilityTable;
}  // namespace neon

std::vector<const Kernels*> available_kernels() { return {&neon::kTable}; }
std::vector<const SamplerKernels*> available_sampler_kernels() { return {&neon::kSamplerTable}; }
std::vector<const FilterKernels*> available_filter_kernels() { return {&neon::kFilterTable}; }
std::vector<const StabilityKernels*> available_stability_kernels() { return {&neon::kStabilityTable}; }
#endif

namespace {

/// The table that PMBIP_ISA names, or else the fastest.
template <class Table>
const Table& choose(const std::vector<const Table*>& tables) {
  const char* const wanted = std::getenv("PMBIP_ISA");  // NOLINT(concurrency-mt-unsafe)
  if (wanted == nullptr) return *tables.front();
  const auto found = std::ranges::find(tables, std::string_view(wanted), &Table::name);
  require(found != tables.end(), "PMBIP_ISA is '", wanted, "', which this processor or build lacks");
  return **found;
}

}  // namespace

const Kernels& kernels() {
  static const Kernels& chosen = choose(available_kernels());
  return chosen;
}

const SamplerKernels& sampler_kernels() {
  static const SamplerKernels& chosen = choose(available_sampler_kernels());
  return chosen;
}

const FilterKernels& filter_kernels() {
  static const FilterKernels& chosen = choose(available_filter_kernels());
  return chosen;
}

const StabilityKernels& stability_kernels() {
  static const StabilityKernels& chosen = choose(available_stability_kernels());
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
