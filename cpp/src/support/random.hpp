// Random streams that belong to the work, not to the thread that does it.
#pragma once

#include <cstdint>

namespace pmbip::detail {

/// The key of a sub-stream. The mixing function is SplitMix64's (Steele, Lea and Flood 2014).
constexpr std::uint64_t derive(std::uint64_t key, std::uint64_t index) {
  std::uint64_t x = key + 0x9E3779B97F4A7C15ULL * (index + 1);
  x = (x ^ (x >> 30U)) * 0xBF58476D1CE4E5B9ULL;
  x = (x ^ (x >> 27U)) * 0x94D049BB133111EBULL;
  return x ^ (x >> 31U);
}

/// A generator for <random>'s distributions, whose whole state is two integers.
class Random {
 public:
  using result_type = std::uint64_t;

  explicit Random(std::uint64_t key = 0) : key_(derive(key, 0)) {}

  static constexpr result_type min() { return 0; }
  static constexpr result_type max() { return ~result_type{0}; }
  result_type operator()() { return derive(key_, counter_++); }
  /// In (0, 1).
  double uniform() { return (static_cast<double>((*this)() >> 12U) + 0.5) * 0x1p-52; }

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

}  // namespace pmbip::detail
