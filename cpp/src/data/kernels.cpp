#include "data/readings.hpp"
#include "simd/dispatch.hpp"

namespace pmbip::detail {
namespace {

[[gnu::flatten]] void read(BarReader& reader, const FairPriceFilter& venue, const History& history, std::size_t first,
                           ReadingBlock& block) {
  // A live market often brings one bar, which needs no loop.
  if (first + 1 == history.bars()) return reader.read<1>(venue, history, first, block);
  reader.read<ReadingBlock::kBars>(venue, history, first, block);
}

}  // namespace

template <>
const ReaderKernels& table_for<ReaderKernels, Isa::PMBIP_ISA>() {
  static constexpr ReaderKernels kTable{.name = PMBIP_ISA_NAME, .read = read};
  return kTable;
}

}  // namespace pmbip::detail
