#include "pmbip/simulate.hpp"

#include <algorithm>
#include <cmath>

#include "data/bar_faults.hpp"
#include "paper/model/layout.hpp"
#include "pipeline/price_model.hpp"
#include "support/check.hpp"
#include "support/team.hpp"

namespace pmbip {

using namespace detail;

namespace {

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
  std::vector<double> paths(design.volume.size() + markets);
  const double nanoseconds = 200.0 * static_cast<double>(paths.size()) / static_cast<double>(markets + 1);
  Team(execution).for_each(markets, nanoseconds, [&](std::size_t market) {
    const auto theta = design.theta.subspan(design.theta.size() == rows ? 0 : market * rows, rows);
    const std::span<const double> volumes = part_of(design, design.volume, market);
    std::vector<Bar> bars(volumes.size());
    for (std::size_t t = 0; t < bars.size(); ++t) {
      bars[t].volume = volumes[t];
      for (std::size_t j = 0; j < columns.size(); ++j)
        bars[t].covariates[j] = part_of(design, columns[j].values, market)[t];
    }
    const std::span path(&paths[static_cast<std::size_t>(design.offsets[market]) + market], bars.size() + 1);
    path[0] = design.first_log_odds[market];
    Random random(derive(derive(seed, 0), market));
    price_model(model).simulate(model, {theta, design.outcome[market], bars}, random, path);
  });
  return paths;
}

}  // namespace pmbip
