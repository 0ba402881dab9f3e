// A period's covariates by number: the built-in ones, then those that the model names.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "pmbip/history.hpp"

namespace pmbip::detail {

struct FieldInfo {
  std::string_view name;
  bool is_signed = false;  ///< It changes sign when YES and NO change places.
};

/// In the order of the members of Covariates.
inline constexpr auto kBuiltIn = std::to_array<FieldInfo>(
    {{"move", true}, {"volume"}, {"log_volume"}, {"previous_move", true}, {"log_volatility"}, {"log_level"}});
inline constexpr std::size_t kFields = kBuiltIn.size() + kMaxCovariates;
static_assert(sizeof(Period) == kFields * sizeof(double));

consteval std::size_t field_index(std::string_view name) {
  std::size_t field = 0;
  while (kBuiltIn.at(field).name != name) ++field;
  return field;
}

inline constexpr std::size_t kMoveField = field_index("move");
inline constexpr std::size_t kVolumeField = field_index("volume");
inline constexpr std::size_t kLogVolumeField = field_index("log_volume");

// Scales are powers of the volatility and the level, so each is held within a range that real markets do not leave.
inline constexpr double kVolatilityRange = 1e3;
inline constexpr double kLeastLevel = 4e-3;  // 4 p (1 - p) at a price of .001

/// A bit for each field.
using FieldSet = std::uint32_t;

constexpr FieldSet only(std::size_t field) { return FieldSet{1} << field; }
constexpr bool has(FieldSet set, std::size_t field) { return (set & only(field)) != 0; }

template <class... Names>
consteval FieldSet fields(const Names&... names) {
  return (only(field_index(names)) | ...);
}

template <class T>
using Fields = std::array<T, kFields>;

template <class T>
Fields<T> to_fields(const BasicPeriod<T>& period) {
  return std::bit_cast<Fields<T>>(period);
}

template <class T>
BasicPeriod<T> from_fields(const Fields<T>& values) {
  return std::bit_cast<BasicPeriod<T>>(values);
}

}  // namespace pmbip::detail
