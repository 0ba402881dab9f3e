// The state of live markets, and its saved form.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "paper/inference/smc.hpp"
#include "paper/kernel/periods.hpp"
#include "paper/market/target.hpp"
#include "pipeline/live/archive.hpp"
#include "pipeline/outside.hpp"
#include "pipeline/state.hpp"
#include "pmbip/forecaster.hpp"

namespace pmbip::detail {

/// What a live market keeps under a model with free parameters.
struct SampledMarket {
  std::vector<FastPeriod> periods;  ///< Any past the count in its MarketState are left from an update that failed.
  Smc smc;

  /// With no period yet. Unlike `solve`, this keys the particles by the seed alone, as the history is yet to come.
  SampledMarket(const Model& model, const Options& options)
      : smc(MarketTarget(model.layout()), options.n_particles, options.seed) {}
};

struct LiveState {
  Forecaster forecaster;
  std::string notes{};
  // By market.
  std::vector<std::string> ids{};
  std::vector<Contract> contracts{};
  std::vector<MarketState> markets{};
  std::vector<SampledMarket> sampled{};  ///< Empty if the model has no free parameter.
  /// For each of the forecaster's outside forecasts, by market.
  std::vector<std::vector<OutsideValue>> outside = decltype(outside)(forecaster.outside.size());
};

/// In the newest format.
std::string write_live(const LiveState& state);

/// From any format. Throws std::invalid_argument unless the markets can carry on from what the bytes hold.
LiveState read_live(std::string_view bytes);

/// What follows the model in "pmbip stream 1".
void read_stream_format_1(Reader& read, LiveState& state);

void expect_saved(bool holds, std::string_view what);

}  // namespace pmbip::detail
