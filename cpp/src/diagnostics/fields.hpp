// Which of a period's fields the diagnostics must follow.
#pragma once

#include <cstddef>

#include "paper/model/layout.hpp"

namespace pmbip::detail {

/// Whether the density can depend on the field, and it is neither the move nor a form of the volume.
inline bool is_carried(const Layout& model, std::size_t field) {
  return has(model.reads & ~fields("move", "volume", "log_volume"), field);
}

/// Whether the density can depend on the field. The log-volume counts as part of the volume.
inline bool is_read(const Layout& model, std::size_t field) {
  return field == kMoveField || field == kVolumeField || is_carried(model, field);
}

/// A period of a quiet market at a price of one half, with this as its prepared volume and named
/// covariates of 0.
inline Period quiet_period(double volume) { return Preparer(Preparation{}, Bar{}).upcoming({.volume = volume}); }

}  // namespace pmbip::detail
