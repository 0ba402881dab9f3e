// Numbers side by side, as SIMD lanes take them. A lane holds a market, a draw or a variant of a history.
#pragma once

#include <array>
#include <bit>
#include <cstddef>

namespace pmbip::detail {

/// The lanes of a block, on every instruction set: narrower ones take a block in several passes.
inline constexpr std::size_t kLanes = 16;

struct alignas(64) Lanes : std::array<float, kLanes> {};

/// The same in double precision, for log-likelihoods.
using LaneValues = std::array<double, kLanes>;

constexpr std::size_t blocks_for(std::size_t count) { return (count + kLanes - 1) / kLanes; }

/// A record whose members are all numbers of one type, with each member's lanes side by side.
template <template <class> class Record>
struct RecordLanes {
  static constexpr std::size_t kMembers = sizeof(Record<float>) / sizeof(float);
  std::array<Lanes, kMembers> members;

  [[nodiscard]] Record<float> get(std::size_t lane) const {
    std::array<float, kMembers> values;
#pragma GCC unroll 32
    for (std::size_t i = 0; i < kMembers; ++i) values[i] = members[i][lane];
    return std::bit_cast<Record<float>>(values);
  }
  void set(std::size_t lane, const Record<float>& record) {
    const auto values = std::bit_cast<std::array<float, kMembers>>(record);
#pragma GCC unroll 32
    for (std::size_t i = 0; i < kMembers; ++i) members[i][lane] = values[i];
  }
};

template <template <class> class Record, class T>
using Members = std::array<T, RecordLanes<Record>::kMembers>;

/// The same record with another number type.
template <class To, template <class> class Record, class From>
Record<To> convert_record(const Record<From>& record) {
  const auto values = std::bit_cast<Members<Record, From>>(record);
  Members<Record, To> converted;
  for (std::size_t i = 0; i < values.size(); ++i) converted[i] = To(values[i]);
  return std::bit_cast<Record<To>>(converted);
}

}  // namespace pmbip::detail
