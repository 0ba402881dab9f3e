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

/// A generator whose whole state is two integers. It has its own distributions, because those of <random> give
/// different draws in each standard library. Draw once in a statement, since compilers order an expression's calls
/// differently.
class Random {
 public:
  explicit Random(std::uint64_t key = 0) : key_(derive(key, 0)) {}

  std::uint64_t operator()() { return derive(key_, counter_++); }
  /// In (0, 1).
  double uniform() { return (static_cast<double>((*this)() >> 12U) + 0.5) * 0x1p-52; }
  double normal();
  /// With a scale of 1.
  double gamma(double shape);
  double student_t(double degrees_of_freedom);

 private:
  std::uint64_t key_;
  std::uint64_t counter_ = 0;
};

}  // namespace pmbip::detail
