// Numbers side by side, as SIMD lanes take them. A lane holds a market, a draw or a variant of a history.
#pragma once

#include <array>
#include <cstddef>
#include <cstring>

namespace pmbip::detail {

/// The lanes of a block, on every instruction set: narrower ones take a block in several passes.
inline constexpr std::size_t kLanes = 16;

struct alignas(64) Lanes : std::array<float, kLanes> {};

/// The same in double precision, for log-likelihoods.
using LaneValues = std::array<double, kLanes>;

constexpr std::size_t blocks_for(std::size_t count) { return (count + kLanes - 1) / kLanes; }

// A record's members are all numbers of one type. They are reached one by one, because a compiler that is asked to cast
// a whole record of vectors to an array copies it through memory.
template <template <class> class Record, class T>
T member(const Record<T>& record, std::size_t i) {
  T value;
  std::memcpy(static_cast<void*>(&value), reinterpret_cast<const char*>(&record) + i * sizeof(T), sizeof(T));
  return value;
}

/// The record whose member i is value_of(i).
template <template <class> class Record, class T, class ValueOf>
Record<T> make_record(const ValueOf& value_of) {
  Record<T> record;
#pragma GCC unroll 64
  for (std::size_t i = 0; i < sizeof(Record<T>) / sizeof(T); ++i) {
    const T value = value_of(i);
    std::memcpy(reinterpret_cast<char*>(&record) + i * sizeof(T), &value, sizeof(T));
  }
  return record;
}

/// With each member's lanes side by side.
template <template <class> class Record>
struct RecordLanes {
  static constexpr std::size_t kMembers = sizeof(Record<float>) / sizeof(float);
  std::array<Lanes, kMembers> members;

  [[nodiscard]] Record<float> get(std::size_t lane) const {
    return make_record<Record, float>([&](std::size_t i) { return members[i][lane]; });
  }
  void set(std::size_t lane, const Record<float>& record) {
#pragma GCC unroll 64
    for (std::size_t i = 0; i < kMembers; ++i) members[i][lane] = member(record, i);
  }
};

/// The same record with another number type.
template <class To, template <class> class Record, class From>
Record<To> convert_record(const Record<From>& record) {
  return make_record<Record, To>([&](std::size_t i) { return To(member(record, i)); });
}

}  // namespace pmbip::detail
