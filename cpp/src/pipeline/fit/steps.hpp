// The steps of a fit that read outcomes. Their regressions have a row for each market at each cut, cut by cut.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "paper/population/regression.hpp"
#include "paper/population/training.hpp"
#include "pipeline/stages.hpp"

namespace pmbip::detail {

// Each prior is a spike at "the price is right" beside a wide slab, so that a calibrated venue loses next to
// nothing and a clearly biased one is corrected in full.
inline constexpr auto kIntercepts = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 0.5}});
inline constexpr auto kExtraSlopes = std::to_array<Hypothesis>({{0.75, 0, 0.02}, {0.25, 0, 1.5}});

/// Learns the trader types, if they are called for, and sets the forecaster's model and what its summary says of them.
/// Returns the model as learnt without each fold, or else the one model.
std::vector<Model> learn_types(Training& training, Pooling pooling, Forecaster& forecaster);

struct HeldOut {
  VectorXd log_odds;  ///< NaN where the market is not open.
  std::vector<Conditions> conditions{};
};

/// Each market's forecast at each cut, with its siblings, under this anchor and the model for its fold. With one model
/// there is one fold.
HeldOut held_out_forecasts(Training& training, std::span<const Model> models, const Anchor& anchor,
                           const Options& options, std::span<const Cut> cuts);

/// Sets the forecaster's anchor, given the models that learn_types returned.
void learn_anchor(Training& training, std::span<const Model> models, Anchoring anchoring, Forecaster& forecaster);

/// Sets the weights of forecasts that have their names. `market` holds the log-odds from the market alone. The last of
/// the cuts must be that of the last bars.
void learn_pooling(Training& training, std::span<const Cut> cuts, VectorXd market,
                   std::span<OutsideForecast> forecasts);

}  // namespace pmbip::detail
