// What a fit may change in the ready-made models.
#pragma once

#include "pmbip/model.hpp"

namespace pmbip::detail {

/// The model whose population a fit learns; it has none yet. The parameters of Model::market() are only typical
/// values, so each that has not been overridden gets a wide prior here. Other models keep their fixed values.
Model for_fitting(const Model& model);

}  // namespace pmbip::detail
