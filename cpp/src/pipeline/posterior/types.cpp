// P(type k made move t | history): the responsibilities, averaged over the posterior of (Y, theta).
#include <algorithm>
#include <numeric>

#include "pipeline/markets.hpp"
#include "pipeline/posterior/thin.hpp"
#include "pmbip/posterior.hpp"
#include "support/check.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// Thinning to this many draws adds a standard error of at most 0.016 to a probability, and as a rule far less.
constexpr std::size_t kDraws = 1024;
constexpr std::size_t kPeriodsAtOnce = 64;

/// Adds `share` times the mean responsibilities under one outcome to `probability`.
void add_outcome(const Layout& model, Periods periods, int outcome, const WeightedDraws& draws, double share,
                 std::span<double> probability, Team& team) {
  const std::size_t types = model.types.size();
  const Draws theta = to_parameters(model, draws.points);
  const std::size_t pieces = (periods.size() + kPeriodsAtOnce - 1) / kPeriodsAtOnce;
  const double nanoseconds = static_cast<double>(theta.blocks()) * block_nanoseconds(kPeriodsAtOnce);
  team.split(pieces, nanoseconds, [&](std::size_t begin, std::size_t end) {
    for (std::size_t first = begin * kPeriodsAtOnce; first < end * kPeriodsAtOnce; first += kPeriodsAtOnce) {
      const Periods piece = periods.subspan(first, std::min(kPeriodsAtOnce, periods.size() - first));
      std::vector<Lanes> made(piece.size() * types);
      std::vector<Lanes> sums(made.size());
      for (std::size_t block = 0; block < theta.blocks(); ++block) {
        kernels().responsibilities(model, theta.block(block), piece, outcome, made.data());
        Lanes weights;
        std::copy_n(&draws.weights[block * kLanes], kLanes, weights.begin());
        for (std::size_t i = 0; i < made.size(); ++i) {
          for (std::size_t lane = 0; lane < kLanes; ++lane) sums[i][lane] += weights[lane] * made[i][lane];
        }
      }
      for (std::size_t i = 0; i < sums.size(); ++i)
        probability[first * types + i] += share * std::accumulate(sums[i].begin(), sums[i].end(), 0.0);
    }
  });
}

/// `outcome` holds the known outcome, or nothing.
TypeProbabilities attribute(const Model& model, const Prepared& prepared, const Evidence& evidence,
                            const Sample& sample, std::span<const int> outcome, Team& team) {
  const std::vector<FastPeriod> periods = narrow(prepared.periods);
  const std::size_t types = model.spec().types.size();
  std::vector<double> probability(periods.size() * types, 0.0);
  for (const int y : {0, 1}) {
    const double share =
        outcome.empty() ? sigmoid((2 * y - 1) * evidence.posterior_log_odds) : static_cast<double>(y == outcome[0]);
    if (share > 1e-9) add_outcome(model.layout(), periods, y, thin(sample[y], kDraws, 0.5), share, probability, team);
  }
  // Single precision leaves each period's total a little off 1.
  for (std::size_t first = 0; first < probability.size(); first += types) {
    const std::span<double> row = std::span(probability).subspan(first, types);
    const double total = std::accumulate(row.begin(), row.end(), 0.0);
    for (double& value : row) value /= total;
  }
  return {evidence, prepared.bar, std::move(probability)};
}

}  // namespace

std::vector<TypeProbabilities> type_probabilities(const Model& model, std::span<const History> histories,
                                                  std::span<const int> outcomes, const Options& options,
                                                  const Execution& execution) {
  if (!outcomes.empty()) require_outcomes(outcomes, histories.size());
  std::vector<TypeProbabilities> results(histories.size());
  const Answers answers(model, histories, raising(options), execution);
  for_each_market(model, histories, raising(options), execution,
                  [&](Team& team, std::size_t market, const Prepared& prepared) {
                    const auto outcome = outcomes.empty() ? outcomes : outcomes.subspan(market, 1);
                    Sample sample;
                    const Alone own{prepared.summary, solve(model, prepared.periods, options, team, &sample)};
                    results[market] = attribute(model, prepared, answers(market, own), sample, outcome, team);
                  });
  return results;
}

}  // namespace pmbip
