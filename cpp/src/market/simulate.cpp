#include "pmbip/simulate.hpp"

#include <algorithm>
#include <cmath>

#include "fair/simulate.hpp"
#include "market/solve.hpp"
#include "model/bar_faults.hpp"
#include "model/laws.hpp"
#include "support/check.hpp"
#include "support/team.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// A model that reads the fair price leaves the size of each surprise to the filter, and gives its direction the odds
/// that its types give the fair move: f_1 / f_0 under outcome 1.
double draw_print(const Model& model, std::span<const double> theta, int outcome, Bar& bar, const Preparer& preparer,
                  PriceSimulator& prices, Random& random) {
  const auto log_odds_of_rise = [&](double fair_move) {
    Period period = preparer.upcoming(bar);
    period.move = fair_move;
    const auto [no, yes] = solve_at(model.layout(), theta, {&period, 1}).log_m;
    return outcome == 1 ? yes - no : no - yes;
  };
  const double printed = prices.next(bar.volume.value_or(-1), log_odds_of_rise, random);
  bar.log_odds = prices.fair_log_odds();
  return printed;
}

/// One market's values of a column of the design.
std::span<const double> part_of(const Design& design, std::span<const double> column, std::size_t market) {
  return {column.begin() + design.offsets[market], column.begin() + design.offsets[market + 1]};
}

/// The design's values of each of the model's covariates.
std::vector<Column> columns_of(const Model& model, const Design& design) {
  std::vector<Column> columns;
  for (const Covariate& covariate : model.spec().covariates) {
    const auto values = find_column(design.covariates, covariate.name);
    require(values.size() == design.volume.size(), design.volume.size(),
            " periods need as many values of the covariate '", covariate.name, "', not ", values.size());
    columns.push_back({covariate.name, values});
  }
  return columns;
}

void check(const Model& model, const Design& design, std::span<const Column> columns) {
  const std::size_t markets = design.outcome.size();
  const std::size_t rows = model.layout().rows();
  require(design.offsets.size() == markets + 1 && design.offsets.front() == 0 &&
              std::ranges::is_sorted(design.offsets) &&
              static_cast<std::size_t>(design.offsets.back()) == design.volume.size(),
          "offsets must rise from 0 to the number of volumes, with one step for each market");
  require(design.first_log_odds.size() == markets, "there must be one first price for each market");
  require(design.theta.size() == rows || design.theta.size() == rows * markets,
          "theta must hold one parameter vector, or one for each market");
  for (std::size_t first = 0; first < design.theta.size(); first += rows) {
    model.check_parameters(design.theta.subspan(first, rows));
  }
  for (std::size_t market = 0; market < markets; ++market) {
    require_outcome(design.outcome[market]);
    std::string fault = find_bar_fault({.log_odds = design.first_log_odds.subspan(market, 1)});
    if (fault.empty()) fault = find_volume_fault(part_of(design, design.volume, market));
    for (const auto& [name, values] : columns) {
      if (fault.empty()) fault = find_covariate_fault({name, part_of(design, values, market)});
    }
    if (!fault.empty()) throw InvalidHistory(market, fault);
  }
}

}  // namespace

std::vector<double> simulate(const Model& model, const Design& design, std::uint64_t seed, const Execution& execution) {
  const std::vector<Column> columns = columns_of(model, design);
  check(model, design, columns);
  const std::size_t markets = design.outcome.size();
  const std::size_t rows = model.layout().rows();
  const Preparation& preparation = model.spec().preparation;
  const bool stands_still = preparation.fair_price || (preparation.skip_flat && model.layout().dynamic);
  const double settled = price_to_log_odds(1);
  std::vector<double> paths(design.volume.size() + markets);
  const double nanoseconds = 200.0 * static_cast<double>(paths.size()) / static_cast<double>(markets + 1);
  Team(execution).for_each(markets, nanoseconds, [&](std::size_t market) {
    const auto theta = design.theta.subspan(design.theta.size() == rows ? 0 : market * rows, rows);
    const std::span<const double> volumes = part_of(design, design.volume, market);
    double* const path = &paths[static_cast<std::size_t>(design.offsets[market]) + market];

    Random random(derive(derive(seed, 0), market));
    path[0] = design.first_log_odds[market];
    Preparer preparer(preparation, Bar{.log_odds = path[0], .price = sigmoid(path[0])});
    PriceSimulator prices(model.spec().filter, path[0]);
    std::vector<TypeLaw> laws(model.layout().types.size());
    for (std::size_t t = 0; t < volumes.size(); ++t) {
      Bar bar{.volume = volumes[t]};
      for (std::size_t j = 0; j < columns.size(); ++j)
        bar.covariates[j] = part_of(design, columns[j].values, market)[t];
      // A real market stands still once its price is 0 or 1. Scales that grow with past moves would run away there.
      if (stands_still && std::abs(preparer.state().log_odds) > settled) {
        path[t + 1] = path[t];
        continue;
      }
      if (preparation.fair_price) {
        path[t + 1] = draw_print(model, theta, design.outcome[market], bar, preparer, prices, random);
      } else {
        type_laws_at(model.layout(), theta, preparer.upcoming(bar), laws);
        const double move = draw_move(model.layout(), theta, laws, design.outcome[market], random);
        bar.log_odds = path[t + 1] = std::clamp(path[t] + move, -kMaxLogOdds, kMaxLogOdds);
      }
      preparer.push(bar);
    }
  });
  return paths;
}

}  // namespace pmbip
