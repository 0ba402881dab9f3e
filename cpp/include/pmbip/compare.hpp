// Ranks models by their evidence on one set of markets.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "pmbip/execution.hpp"
#include "pmbip/history.hpp"
#include "pmbip/infer.hpp"
#include "pmbip/model.hpp"

namespace pmbip {

/// A view of the markets to compare models on. The last two members may be empty.
struct ComparisonSet {
  std::span<const History> histories;
  std::span<const int> outcomes{};         ///< 1 for YES, 0 for NO.
  std::span<const std::int64_t> events{};  ///< Markets with one code may depend on one another.
};

/// All in nats.
struct ModelScore {
  std::size_t rank = 0;     ///< 1 is the best.
  double log_evidence = 0;  ///< The sum of `by_market`.
  double monte_carlo_se = 0;
  double difference = 0;  ///< log_evidence less the best model's.
  /// How much that would vary with another sample of as many events. NaN if there is only one.
  double difference_se = 0;
  double log_loss = 0;         ///< The mean of -log P(outcome | history); NaN without outcomes.
  std::size_t n_doubtful = 0;  ///< Markets where the method doubts its own result.
  /// log p(history, outcome) for each market, or log p(history) without outcomes.
  std::vector<double> by_market{};
};

/// One score for each model, in their order. Throws std::invalid_argument if the models read different periods
/// from a history, as their evidence would then be about different data; InvalidHistory whatever
/// Options::on_error says.
std::vector<ModelScore> compare_models(std::span<const Model> models, const ComparisonSet& markets,
                                       const Options& options = {}, const Execution& execution = {});

}  // namespace pmbip
