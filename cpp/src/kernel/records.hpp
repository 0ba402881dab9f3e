// Records of lanes, to and from SIMD vectors.
#pragma once

#include "kernel/filter_kernels.hpp"
#include "kernel/simd.hpp"

namespace pmbip::detail {
namespace {

template <template <class> class Record>
Record<Floats> load_record(const RecordLanes<Record>& lanes, std::size_t lane) {
  std::array<Floats, RecordLanes<Record>::kMembers> values;
#pragma GCC unroll 32
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = load(lanes.members[i], lane);
  return std::bit_cast<Record<Floats>>(values);
}

template <template <class> class Record>
void store_record(const Record<Floats>& record, RecordLanes<Record>& lanes, std::size_t lane) {
  const auto values = std::bit_cast<std::array<Floats, RecordLanes<Record>::kMembers>>(record);
#pragma GCC unroll 32
  for (std::size_t i = 0; i < values.size(); ++i) store(values[i], lanes.members[i], lane);
}

}  // namespace
}  // namespace pmbip::detail
