// Changes to one history, as the periods that they lead to. Each price model has its own way to make them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "diagnostics/sampled_posterior.hpp"
#include "pipeline/state.hpp"
#include "pmbip/stability.hpp"

namespace pmbip::detail {

/// It keeps references to what it was made from.
class Edits {
 public:
  using Use = std::function<void(const std::vector<Period>&)>;

  virtual ~Edits() = default;
  /// Calls `use` for each copy of the history with noise on its moves and volumes.
  virtual void perturb(const StabilityOptions& options, std::uint64_t seed, Team& team, const Use& use) const = 0;
  /// Without periods [first, next). Later prices move back by their moves.
  [[nodiscard]] virtual std::vector<Period> without(std::size_t first, std::size_t next) const = 0;
  /// The sensitivities come in by the moves that the types read, and go out by the prices that were given.
  virtual void trace_to_prices(SampledPosterior& posterior, std::vector<Sensitivity>& periods) const = 0;
};

std::unique_ptr<Edits> fair_price_edits(const Model& model, const History& history);
std::unique_ptr<Edits> printed_price_edits(const Model& model, const History& history, const Prepared& prepared);

/// The hold of each period on log BF, by the moves that the types read. `posterior` is that of the prepared periods.
std::vector<Sensitivity> sensitivities(SampledPosterior& posterior, const History& history, const Prepared& prepared);

/// The period after some that are left out, which began with `first`. Under a model with bounce, a share of each move
/// counts in the period after it, and goes too.
inline Period spliced(const Period& first, Period next) {
  next.previous_move = first.previous_move;
  return next;
}

}  // namespace pmbip::detail
