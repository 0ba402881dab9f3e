// The pipeline's forecasts of the training markets at each cut.
#include <algorithm>
#include <deque>

#include "pipeline/fit/steps.hpp"
#include "pipeline/known.hpp"
#include "pipeline/markets.hpp"

namespace pmbip::detail {
namespace {

/// The markets of one fold, which go from cut to cut.
class Fold {
 public:
  Fold(const Model& model, const Options& options) : model_(model), options_(raising(options)) {}

  void add(std::size_t place, const History& history) {
    places_.push_back(place);
    histories_.push_back(history);
  }

  /// Writes each market that has a bar at this cut to its place.
  void read(const Cut& cut, const Execution& execution, std::span<Alone> markets) {
    states_.resize(places_.size());
    std::vector<History> parts;
    std::deque<std::vector<Column>> columns;
    for (std::size_t i = 0; i < places_.size(); ++i) {
      // A model with no free parameter needs only the bars since the cut before.
      const std::size_t first = states_[i].bars();
      const auto last = std::max<std::size_t>({static_cast<std::size_t>(cut[places_[i]].bars), first, 1});
      parts.push_back(
          histories_[i].slice(first, last, model_.spec().covariates.empty() ? nullptr : &columns.emplace_back()));
    }
    const AloneUse keep = [&](std::size_t i, const Alone& own) {
      markets[places_[i]] = cut[places_[i]].bars > 0 ? own : Alone{};
    };
    if (model_.dimension() > 0) return read_alone(model_, parts, options_, execution, keep);
    const KnownModel known(model_, KnownModel::Use::live);
    for_each_run(parts, execution, [&](Team& team, std::size_t first, std::size_t last) {
      const std::size_t count = last - first;
      known.take_bars(std::span(parts).subspan(first, count), std::span(states_).subspan(first, count), team);
      for (std::size_t i = first; i < last; ++i) keep(i, known.alone(states_[i], parts[i].contract));
    });
  }

 private:
  const Model& model_;
  Options options_;
  std::vector<std::size_t> places_;
  std::vector<History> histories_;
  std::vector<MarketState> states_;
};

}  // namespace

HeldOut held_out_forecasts(Training& training, std::span<const Model> models, const Anchor& anchor,
                           const Options& options, std::span<const Cut> cuts) {
  std::vector<Fold> folds;
  for (const Model& model : models) folds.emplace_back(model, options);
  for (std::size_t i = 0; const Example& market : training.markets)
    folds[market.fold() % folds.size()].add(i++, market.history);

  const Forecaster forecaster{models.front(), anchor};
  std::vector<Alone> markets(training.markets.size());
  HeldOut rows{VectorXd(markets.size() * cuts.size())};
  for (const Cut& cut : cuts) {
    for (Fold& fold : folds) fold.read(cut, training.next_pass(), markets);
    const std::vector<Forecast> forecasts = forecasts_of(forecaster, markets, training.next_pass());
    for (std::size_t i = 0; i < markets.size(); ++i) {
      rows.log_odds[std::ssize(rows.conditions)] = cut[i].is_open ? forecasts[i].log_odds : kUnknown;
      Standing own = markets[i].standing(0);
      // The event_time may be when the result came, so the time left to it is not to be learnt from.
      own.schedule.event = kUnknown;
      rows.conditions.push_back(cut[i].is_open ? conditions_of(own) : Conditions{kUnknown, kUnknown, kUnknown});
    }
  }
  return rows;
}

}  // namespace pmbip::detail
