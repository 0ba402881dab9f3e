// The posterior of one live market, updated as its bars arrive.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/infer.hpp"
#include "pmbip/model.hpp"
#include "pmbip/posterior.hpp"

namespace pmbip {

/// Algorithm 1, a bar at a time. The result does not depend on the threads or on how the bars are divided among
/// calls. An update that throws, Cancelled included, leaves the stream as it was. One thread at a time may use it.
///
/// To follow a Forecaster, start from its model and prior_for(), and hand evidence() to its forecast().
class OnlinePosterior {
 public:
  /// Reads options.n_particles and options.seed. `outcome_prior` is P(Y = 1); by default the first price.
  explicit OnlinePosterior(const Model& model, const Options& options = {}, std::optional<double> outcome_prior = {});
  OnlinePosterior(const OnlinePosterior& other);
  OnlinePosterior(OnlinePosterior&& other) noexcept;
  OnlinePosterior& operator=(const OnlinePosterior& other);
  OnlinePosterior& operator=(OnlinePosterior&& other) noexcept;
  ~OnlinePosterior();

  /// Takes one bar: its price, and the volume traded since the last one. The first bar's volume is unused.
  void update(double price, std::optional<double> volume = {}, const Execution& execution = {});
  /// Takes several bars, all or none, with a volume for each or for none. A stream with no bar yet also takes
  /// T volumes for T + 1 prices. The same holds for covariates. Quotes and times come in `bars` too, and its
  /// `prior` must be empty.
  void update(const History& bars, const Execution& execution = {});

  [[nodiscard]] const Model& model() const;
  /// The bars taken so far.
  [[nodiscard]] std::size_t n_bars() const;

  // The next four throw std::invalid_argument before the first bar.
  [[nodiscard]] double posterior_log_odds() const;
  [[nodiscard]] double last_log_odds() const;
  [[nodiscard]] Evidence evidence() const;
  /// The particles, as weighted draws of the parameters.
  [[nodiscard]] PosteriorDraws draws() const;

  /// The whole state. On the same build and instruction set, a restored stream carries on bit for bit.
  [[nodiscard]] std::string to_bytes() const;
  /// Throws std::invalid_argument for bytes that are damaged or come from a newer library.
  static OnlinePosterior from_bytes(std::string_view bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pmbip
