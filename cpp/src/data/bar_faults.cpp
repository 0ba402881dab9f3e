#include "data/bar_faults.hpp"

#include <algorithm>
#include <cmath>

#include "data/grid.hpp"
#include "support/check.hpp"

namespace pmbip::detail {
namespace {

// These have no branch, so that a loop over a column is vectorised.
bool is_within(double value, double lowest, double highest) {
  return (static_cast<int>(value >= lowest) & static_cast<int>(value <= highest)) != 0;
}
bool is_price(double price) { return is_within(price, 0, 1); }
bool is_log_odds(double log_odds) { return std::abs(log_odds) <= kMaxLogOdds; }
bool is_covariate(double value) { return std::abs(value) <= kMaxCovariateSize; }
bool is_volume(double volume) { return is_within(volume, 0, kMaxVolume); }

/// The first t below `count` at which passes(t) is false, or else `count`. Most columns hold none, and take one quick
/// pass.
template <class Passes>
std::size_t first_failure(std::size_t count, const Passes& passes) {
  double all = 1;
  for (std::size_t t = 0; t < count; ++t) all = passes(t) ? all : 0;
  if (all != 0) return count;
  std::size_t t = 0;
  while (passes(t)) ++t;
  return t;
}

template <auto Passes>
std::size_t first_failure(std::span<const double> values) {
  return first_failure(values.size(), [values](std::size_t t) { return Passes(values[t]); });
}

std::string volume_fault(std::span<const double> volume, std::size_t first_bar) {
  const std::size_t t = first_failure<is_volume>(volume);
  if (t == volume.size()) return {};
  return concatenate("period ", first_bar + t, " has volume ", volume[t], "; volumes must lie in [0, ", kMaxVolume,
                     "]");
}

std::string price_fault(const History& bars, std::size_t before) {
  const bool priced = bars.log_odds.empty();
  const std::size_t count = bars.bars();
  const std::size_t bar = priced ? first_failure<is_price>(bars.price) : first_failure<is_log_odds>(bars.log_odds);
  // The earliest fault is named. A market's first bar has no volume.
  const std::size_t first = before == 0 ? 1 : 0;
  if (!bars.volume.empty() && bar > first) {
    std::string fault = volume_fault(bars.volume.last(count - first).first(bar - first), before + first);
    if (!fault.empty()) return fault;
  }
  if (bar == count) return {};
  if (priced)
    return concatenate("period ", before + bar, " has price ", bars.price[bar], "; prices must lie in [0, 1]");
  return concatenate("period ", before + bar, " has log_odds ", bars.log_odds[bar], "; log-odds must be within ",
                     kMaxLogOdds, " of 0");
}

/// Of values from period `first` on, which must each lie from 0 to `most` or else be NaN.
std::string range_fault(const Column& column, const char* what, double most, std::size_t first) {
  const auto values = column.values;
  const std::size_t t = first_failure(values.size(), [values, most](std::size_t i) {
    return (static_cast<int>(values[i] < 0) | static_cast<int>(values[i] > most)) == 0;
  });
  if (t == values.size()) return {};
  return concatenate("period ", first + t, " has ", column.name, " ", values[t], "; ", what, " must lie in [0, ", most,
                     "], or be NaN");
}

/// Of a column that has a value for each bar or none.
std::string optional_fault(const History& bars, const Column& column, const char* what, double most,
                           std::size_t before) {
  const std::size_t count = column.values.size();
  if (count == 0 || count == bars.bars()) return range_fault(column, what, most, before);
  return concatenate(bars.bars(), " prices need as many values of ", column.name, ", not ", count);
}

/// An outside forecast may also lack a value for the first bar, or have one for the last bar alone.
std::string outside_fault(const History& bars, const Column& column, std::size_t before) {
  const std::size_t count = column.values.size();
  const std::size_t lacking = count == 1 || count + 1 == bars.bars() ? bars.bars() - std::min(count, bars.bars()) : 0;
  return optional_fault(bars.slice(lacking, bars.bars()), column, "an outside forecast", 1, before + lacking);
}

std::string quote_fault(const History& bars, std::size_t before) {
  if (bars.bid.empty() && bars.ask.empty() && bars.bid_size.empty() && bars.ask_size.empty()) return {};
  std::string fault = optional_fault(bars, {"bid", bars.bid}, "quotes", 1, before);
  if (fault.empty()) fault = optional_fault(bars, {"ask", bars.ask}, "quotes", 1, before);
  if (fault.empty()) fault = optional_fault(bars, {"bid_size", bars.bid_size}, "sizes", kMaxVolume, before);
  if (fault.empty()) fault = optional_fault(bars, {"ask_size", bars.ask_size}, "sizes", kMaxVolume, before);
  const std::size_t pairs = fault.empty() ? std::min(bars.bid.size(), bars.ask.size()) : 0;
  const std::size_t t = first_failure(pairs, [&](std::size_t i) { return !(bars.bid[i] > bars.ask[i]); });
  if (t == pairs) return fault;
  return concatenate("period ", before + t, " has a crossed quote: bid ", bars.bid[t], " is above ask ", bars.ask[t]);
}

std::string time_fault(const History& bars, std::size_t before, double latest) {
  if (std::isinf(bars.close_time.value_or(0))) return "close_time must be finite";
  if (std::isinf(bars.event_time.value_or(0))) return "event_time must be finite";
  if (std::isinf(bars.withdrawn_time.value_or(0))) return "withdrawn_time must be finite";
  if (!std::isnan(bars.withdrawn_time.value_or(kUnknown)) && (bars.time.empty() || std::isnan(bars.time[0]))) {
    return "withdrawn_time needs a timestamp or a number of seconds for each bar, in `time`";
  }
  if (!bars.time.empty() && bars.time.size() != bars.bars()) {
    return concatenate(bars.bars(), " prices need as many times, not ", bars.time.size());
  }
  if (bars.time.empty()) return {};
  // Times that are all known and in order take one quick pass.
  const std::size_t last = bars.time.size() - 1;
  if (!(bars.time[0] < latest) && std::isfinite(bars.time[0]) && std::isfinite(bars.time[last]) &&
      first_failure(last, [&](std::size_t t) { return bars.time[t] <= bars.time[t + 1]; }) == last) {
    return {};
  }
  for (std::size_t t = 0; t < bars.time.size(); ++t) {
    const double time = bars.time[t];
    if (time >= latest && time < HUGE_VAL) {
      latest = time;
      continue;
    }
    if (std::isinf(time)) return concatenate("period ", before + t, " has time ", time, "; times must be finite");
    if (time < latest) {
      return concatenate("period ", before + t, " has a time ", latest - time,
                         " s before an earlier bar's; times are out of order");
    }
    if (!std::isnan(time)) latest = time;
  }
  return {};
}

/// A market's first bar needs no value.
std::string covariate_fault(const History& bars, const std::string& name, std::size_t before) {
  const std::size_t first = before == 0 ? 1 : 0;
  const std::size_t needed = bars.bars() - std::min(first, bars.bars());
  const std::span<const double> values = find_column(bars.covariates, name);
  if (values.size() == needed || values.size() == bars.bars()) {
    return find_covariate_fault({name, values.last(needed)}, before + first);
  }
  if (values.empty()) return concatenate("period ", before + first, " has no value of the covariate '", name, "'");
  return concatenate(bars.bars(), " prices need ", first == 0 ? "" : concatenate(needed, " or "), bars.bars(),
                     " values of the covariate '", name, "', not ", values.size());
}

}  // namespace

std::span<const double> find_column(std::span<const Column> columns, std::string_view name) {
  const auto found = std::ranges::find(columns, name, &Column::name);
  return found == columns.end() ? std::span<const double>() : found->values;
}

std::string find_bar_fault(const History& bars, std::span<const Covariate> covariates, std::size_t before,
                           double latest) {
  std::string fault = price_fault(bars, before);
  if (fault.empty()) fault = quote_fault(bars, before);
  if (fault.empty()) fault = time_fault(bars, before, latest);
  for (const Covariate& covariate : covariates) {
    if (fault.empty()) fault = covariate_fault(bars, covariate.name, before);
  }
  for (const Column& column : bars.outside) {
    if (fault.empty()) fault = outside_fault(bars, column, before);
  }
  return fault;
}

std::string find_covariate_fault(const Column& column, std::size_t first) {
  const std::size_t t = first_failure<is_covariate>(column.values);
  if (t == column.values.size()) return {};
  return concatenate("period ", first + t, " has ", column.name, " ", column.values[t],
                     "; a covariate must be a number within ", kMaxCovariateSize, " of 0");
}

std::string find_volume_fault(std::span<const double> volume) { return volume_fault(volume, 1); }

std::string find_prior_fault(std::optional<double> prior) {
  if (!prior || (*prior > 0 && *prior < 1)) return {};
  return concatenate("the outcome's prior is ", *prior, "; it must lie strictly between 0 and 1");
}

std::string find_contract_fault(const Contract& contract) {
  if (contract.kind == EventKind::none) return {};
  if (contract.lower > contract.upper || contract.lower == HUGE_VAL || contract.upper == -HUGE_VAL) {
    return concatenate("it pays where lower < quantity <= upper, so it never could with lower ", contract.lower,
                       " and upper ", contract.upper);
  }
  if (!std::isnan(contract.step)) {
    const double step = contract.step;
    if (!(step > 0 && std::isfinite(step)))
      return concatenate("its step is ", step, "; it must be positive, or missing");
    for (const double bound : {contract.lower, contract.upper}) {
      if (std::isfinite(bound) && std::abs(bound) > 1e11 * step)
        return concatenate("its step of ", step, " is too fine for a strike of ", bound, "; leave the step missing");
    }
    if (const Grid grid{step};
        contract.lower < contract.upper && grid.edge_above(contract.lower) == grid.edge_above(contract.upper)) {
      return concatenate("no multiple of its step, ", step, ", lies above ", contract.lower, " and at or below ",
                         contract.upper);
    }
  }
  return contract.kind == EventKind::nested && !contract.is_bounded()
             ? "a nested contract needs a strike: lower for one that pays above it, or upper for one that pays below"
             : "";
}

std::string crowded_event_fault() { return concatenate("its event has more than ", kMaxContracts, " contracts"); }

void require_no_fault(const std::string& fault) { require(fault.empty(), fault); }

}  // namespace pmbip::detail
