// Under the paper's model, a change to a price is a change to the periods themselves.
#include <algorithm>
#include <cmath>

#include "diagnostics/stability/edits.hpp"
#include "pipeline/price_model.hpp"

namespace pmbip::detail {
namespace {

/// The periods of the history with noise on its moves and volumes. Bars that are no period stay flat.
std::vector<Period> noisy_copy(const Model& model, History history, const Prepared& prepared,
                               const StabilityOptions& options, std::uint64_t key, Team& team) {
  Random random(key);
  std::vector<double> log_odds{history.log_odds_at(0)};
  std::vector<double> volumes;
  double shift = 0;
  for (std::size_t t = 0, bar = 1; bar < history.bars(); ++bar) {
    if (t < prepared.bar.size() && bar == prepared.bar[t]) {
      shift += options.noise * random.normal();
      ++t;
    }
    log_odds.push_back(history.log_odds_at(bar) + shift);
    if (const auto volume = history.volume_at(bar)) {
      const double factor = options.volume_noise > 0 ? std::exp(options.volume_noise * random.normal()) : 1;
      volumes.push_back(std::min(*volume * factor, kMaxVolume));
    }
  }
  history.log_odds = log_odds;
  history.volume = volumes;
  return prepare(model, history, team).periods;
}

class PrintedEdits final : public Edits {
 public:
  PrintedEdits(const Model& model, const History& history, const Prepared& prepared)
      : model_(model), history_(history), prepared_(prepared) {}

  void perturb(const StabilityOptions& options, std::uint64_t seed, Team& team, const Use& use) const override {
    for (std::size_t index = 0; index < options.n_perturbations; ++index) {
      use(noisy_copy(model_, history_, prepared_, options, derive(seed, index), team));
    }
  }

  [[nodiscard]] std::vector<Period> without(std::size_t first, std::size_t next) const override {
    std::vector<Period> rest = prepared_.periods;
    if (model_.layout().dynamic && next < rest.size()) rest[next] = spliced(rest[first], rest[next]);
    rest.erase(rest.begin() + first, rest.begin() + next);
    return rest;
  }

  void trace_to_prices(SampledPosterior& /*posterior*/, std::vector<Sensitivity>& periods) const override {
    for (std::size_t t = 0; t < periods.size(); ++t) periods[t].print_influence = NAN;
  }

 private:
  const Model& model_;
  const History& history_;
  const Prepared& prepared_;
};

}  // namespace

std::unique_ptr<Edits> printed_price_edits(const Model& model, const History& history, const Prepared& prepared) {
  return std::make_unique<PrintedEdits>(model, history, prepared);
}

}  // namespace pmbip::detail
