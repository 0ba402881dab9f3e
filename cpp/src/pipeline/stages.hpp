// The stages that follow the filter: the event, the trader types' posterior, the calibration, and any outside
// forecasts. Batches, paths, live markets and the analyzers all get their answers here.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "data/groups.hpp"
#include "events/distribution.hpp"
#include "pipeline/price_model.hpp"
#include "pmbip/forecaster.hpp"

namespace pmbip::detail {

/// What the stages make of one contract. Its prices are log-odds.
struct Answer {
  FairPrice fair{};
  double posterior = 0, forecast = 0;
  unsigned status = 0;  ///< The doubts that its event adds.
};

/// One object serves many events in turn, and keeps its memory.
class Stages {
 public:
  explicit Stages(const Forecaster& forecaster)
      : forecaster_(forecaster), tilt_(price_model(forecaster.model).common_tilt(forecaster.model).value_or(1)) {}

  /// For a contract that is read alone, with this correction to its log-odds.
  [[nodiscard]] Answer answer(const Standing& own, double correction = 0) const;
  /// For the contracts of one event, in their order. The answers last until the next call.
  std::span<const Answer> answer(std::span<const Standing> standings);

  /// The event's outcomes. There are none if no contract has a bar.
  std::vector<EventOutcome> outcomes(std::span<const Standing> standings);
  /// Adds a row for the event to the table.
  void summarise(std::span<const Standing> standings, const EventQuery& query, EventSummaries& table);

 private:
  [[nodiscard]] double calibrate(const Standing& own, double posterior, double correction) const;
  [[nodiscard]] double pool(const Standing& own, double forecast) const;
  /// What the fit learnt from outcomes holds only for moments like those that it saw.
  [[nodiscard]] bool is_past_fit(const Standing& own) const;

  const Forecaster& forecaster_;
  double tilt_;  ///< By which the types weigh a correction to the fair log-odds.
  Event event_;
  std::vector<Answer> answers_;
};

Conditions conditions_of(const Standing& own);

/// The events whose contracts inform each other under this model.
template <class Markets, class ContractOf>
Groups sibling_events(const Model& model, const Markets& markets, const ContractOf& contract_of) {
  return model.spec().filter.siblings ? events_of(markets, contract_of) : Groups();
}

/// Shares the events among threads: work(team, the event's position, stages to work with). `readings` is about how many
/// times a contract is read, in all.
void for_each_event(const Forecaster& forecaster, const Groups& events, double readings, const Execution& execution,
                    const std::function<void(Team&, std::size_t event, Stages&)>& work);

// From markets as their own histories leave them, to the results that users get.
Forecast forecast_of(const Alone& own, const Answer& answer);
std::vector<Forecast> forecasts_of(const Forecaster& forecaster, std::span<const Alone> markets,
                                   const Execution& execution);
std::vector<EventOutcome> distribution_of(const Forecaster& forecaster, std::span<const Alone> markets,
                                          const Execution& execution);
EventSummaries summary_of(const Forecaster& forecaster, std::span<const Alone> markets, const EventQuery& query,
                          const Execution& execution);

/// That of a market with no sibling.
Evidence evidence_alone(const Alone& own);

/// The histories with the priors that the forecaster gives them. `storage` keeps any that had to change.
std::span<const History> with_priors(const Forecaster& forecaster, std::span<const History> histories,
                                     std::vector<History>& storage);

/// For the stages after the filter. Every market has been counted as done by then, so progress is reported only to
/// allow cancelling.
Execution after_filter(const Execution& execution, std::size_t markets);

EventSummaries concatenate_summaries(std::span<const EventSummaries> parts);

}  // namespace pmbip::detail
