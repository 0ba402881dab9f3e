// The loops over a batch of histories. Each checks the options and the histories first. Under OnError::status, a
// history with a fault is skipped.
#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <vector>

#include "paper/market/solve.hpp"
#include "pipeline/price_model.hpp"

namespace pmbip::detail {

using MarketWork = std::function<void(Team&, std::size_t market, const Prepared&)>;

/// Prepares each history and runs `work` on it. `blocks` is roughly the least that the work costs, in blocks of draws;
/// it keeps threads out of small jobs.
void for_each_market(const Model& model, std::span<const History> histories, const Options& options,
                     const Execution& execution, const MarketWork& work, std::size_t blocks = 64);

/// For a model with no free parameter, whose markets share the SIMD lanes: work(team, the position of a run's first
/// market, its histories). A history that is skipped has no bar there.
void for_each_valid_run(const Model& model, std::span<const History> histories, const Options& options,
                        const Execution& execution,
                        const std::function<void(Team&, std::size_t, std::span<const History>)>& work);

using AloneUse = std::function<void(std::size_t market, const Alone&)>;

/// The filter and the trader types on each history. `use` is called on any thread, and not for a history that is
/// skipped.
void read_alone(const Model& model, std::span<const History> histories, const Options& options,
                const Execution& execution, const AloneUse& use);

/// What `infer` gives, for work that integrates over each market's parameters itself. Only where there are siblings
/// does that take a pass of its own.
class Answers {
 public:
  Answers(const Model& model, std::span<const History> histories, const Options& options, const Execution& execution);
  [[nodiscard]] Evidence operator()(std::size_t market, const Alone& own) const;

 private:
  std::vector<Evidence> together_;
};

/// For results that have no way to say that a history is invalid.
inline Options raising(Options options) {
  options.on_error = OnError::raise;
  return options;
}

}  // namespace pmbip::detail
