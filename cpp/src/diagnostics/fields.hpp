// A period's covariates by number, for code that treats them all alike.
#pragma once

#include <array>
#include <bit>
#include <cstddef>

#include "model/layout.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kFields = sizeof(Period) / sizeof(double);
inline constexpr std::size_t kMoveField = offsetof(Period, move) / sizeof(double);
inline constexpr std::size_t kVolumeField = offsetof(Period, volume) / sizeof(double);
inline constexpr std::size_t kLogVolumeField = offsetof(Period, log_volume) / sizeof(double);
inline constexpr std::size_t kPreviousMoveField = offsetof(Period, previous_move) / sizeof(double);
inline constexpr std::size_t kStallField = offsetof(Period, stall) / sizeof(double);

template <class T>
using Fields = std::array<T, kFields>;

template <class T>
Fields<T> to_fields(const Covariates<T>& period) {
  return std::bit_cast<Fields<T>>(period);
}

template <class T>
Covariates<T> from_fields(const Fields<T>& fields) {
  return std::bit_cast<Covariates<T>>(fields);
}

/// Whether the field comes from earlier prices, and the model's density can depend on it.
inline bool is_carried(const Layout& model, std::size_t field) {
  if (field == kStallField) return model.spec.preparation.detect_stalls;
  return model.dynamic && field != kMoveField && field != kVolumeField && field != kLogVolumeField;
}

/// Whether the density can depend on the field. The log-volume counts as part of the volume.
inline bool is_read(const Layout& model, std::size_t field) {
  return field == kMoveField || field == kVolumeField || is_carried(model, field);
}

/// A period of a quiet market at a price of one half, with this as its prepared volume.
inline Period quiet_period(double volume) { return Preparer(Preparation{}, 0).upcoming(volume); }

}  // namespace pmbip::detail
