// The posterior of one live market, updated as its bars arrive.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "pmbip/live.hpp"

namespace pmbip {

/// LiveMarkets for a single market; see there for what each function promises.
class OnlinePosterior {
 public:
  /// Reads options.n_particles and options.seed. `outcome_prior` is P(Y = 1); by default the first price.
  explicit OnlinePosterior(const Model& model, const Options& options = {}, std::optional<double> outcome_prior = {});
  explicit OnlinePosterior(const Forecaster& forecaster, std::optional<double> outcome_prior = {});

  /// Takes one bar: its price, and the volume traded since the last one. The first bar's volume is unused.
  void update(double price, std::optional<double> volume = {}, const Execution& execution = {});
  /// Takes several bars, all or none, with their quotes, times and covariates.
  void update(const History& bars, const Execution& execution = {});

  [[nodiscard]] const Model& model() const { return live_.model(); }
  [[nodiscard]] std::size_t n_bars() const { return live_.n_bars(0); }
  [[nodiscard]] double posterior_log_odds() const { return live_.posterior_log_odds(0); }
  [[nodiscard]] double last_log_odds() const { return live_.last_log_odds(0); }
  [[nodiscard]] Evidence evidence() const { return live_.evidence(0); }
  [[nodiscard]] Forecast forecast() const { return live_.forecast(0); }
  [[nodiscard]] PosteriorDraws draws() const { return live_.draws(0); }

  [[nodiscard]] std::string to_bytes() const { return live_.to_bytes(); }
  static OnlinePosterior from_bytes(std::string_view bytes);

 private:
  explicit OnlinePosterior(LiveMarkets live) : live_(std::move(live)) {}

  LiveMarkets live_;
};

}  // namespace pmbip
