// Models that were saved in format 1.
#pragma once

#include "pmbip/model.hpp"

namespace pmbip::detail {

/// Format 1 did not say what a fit learns: it freed those values of its default model that had not been changed.
/// This declares them.
void upgrade_format_1(ModelSpec& spec);

}  // namespace pmbip::detail
