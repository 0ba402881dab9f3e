// The posteriors of many live markets, updated as their bars arrive.
#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/infer.hpp"
#include "pmbip/model.hpp"
#include "pmbip/posterior.hpp"

namespace pmbip {

/// Under a model with no free parameter, such as Model::market(), a market takes about 300 bytes whatever its age, and
/// no update rereads its history. Under any other model each market keeps its periods and runs Algorithm 1.
///
/// Results depend neither on the threads nor on the other markets. An update that throws, Cancelled included, changes
/// nothing. One thread at a time may use it.
class LiveMarkets {
 public:
  /// Reads options.n_particles and options.seed.
  explicit LiveMarkets(const Model& model, const Options& options = {});
  LiveMarkets(const LiveMarkets& other);
  LiveMarkets(LiveMarkets&& other) noexcept;
  LiveMarkets& operator=(const LiveMarkets& other);
  LiveMarkets& operator=(LiveMarkets&& other) noexcept;
  ~LiveMarkets();

  /// Adds a market with no bar yet, and returns its position. `outcome_prior` is P(Y = 1); by default the first price.
  /// Throws std::invalid_argument if the id is taken.
  std::size_t add(const std::string& id, std::optional<double> outcome_prior = {});
  /// Forgets these markets. The others keep their order, and move up.
  void remove(std::span<const std::size_t> markets);
  [[nodiscard]] std::optional<std::size_t> find(const std::string& id) const;
  [[nodiscard]] const std::vector<std::string>& ids() const;
  [[nodiscard]] std::size_t size() const { return ids().size(); }

  /// Market markets[i] takes bars[i]; none may be named twice. The bars have a volume each or none, though a market
  /// with no bar yet also takes T volumes for T + 1 prices. The same holds for covariates. Their `prior` must be empty.
  /// A fault throws InvalidHistory, which gives i.
  void update(std::span<const std::size_t> markets, std::span<const History> bars, const Execution& execution = {});

  [[nodiscard]] const Model& model() const;
  /// The bars taken so far.
  [[nodiscard]] std::size_t n_bars(std::size_t market) const;
  // The next four throw std::invalid_argument before the market's first bar.
  [[nodiscard]] double posterior_log_odds(std::size_t market) const;
  [[nodiscard]] double last_log_odds(std::size_t market) const;
  [[nodiscard]] Evidence evidence(std::size_t market) const;
  /// The particles, as weighted draws of the parameters.
  [[nodiscard]] PosteriorDraws draws(std::size_t market) const;

  /// Text that is saved and loaded untouched. Python keeps its estimator here.
  [[nodiscard]] const std::string& notes() const;
  void set_notes(std::string notes);

  /// The whole state. On the same build and instruction set, restored markets carry on bit for bit.
  [[nodiscard]] std::string to_bytes() const;
  /// Throws std::invalid_argument for bytes that are damaged or come from a newer library.
  static LiveMarkets from_bytes(std::string_view bytes);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace pmbip
