#include "pmbip/history.hpp"

#include <algorithm>
#include <cmath>

#include "data/bar_faults.hpp"
#include "data/groups.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// The last `kept` values, less the last `dropped`. Columns are aligned at their ends, as one may lack a value for the
/// first bar.
std::span<const double> between(std::span<const double> values, std::size_t kept, std::size_t dropped) {
  values = values.last(std::min(kept, values.size()));
  return values.first(values.size() - std::min(dropped, values.size()));
}

}  // namespace

double price_to_log_odds(double price) { return logit(std::clamp(price, kPriceBound, 1 - kPriceBound)); }

double sigmoid(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

double History::log_odds_at(std::size_t bar) const {
  return log_odds.empty() ? price_to_log_odds(price[bar]) : log_odds[bar];
}

std::optional<double> History::volume_at(std::size_t bar) const {
  if (volume.empty()) return std::nullopt;
  return volume[bar + volume.size() - bars()];
}

double History::prior_log_odds() const { return prior ? logit(*prior) : log_odds_at(0); }

History History::slice(std::size_t first, std::size_t last, std::vector<Column>* columns) const {
  History part = *this;
  part.covariates = part.outside = {};
  for (auto* values :
       {&part.price, &part.volume, &part.log_odds, &part.bid, &part.ask, &part.time, &part.bid_size, &part.ask_size}) {
    *values = between(*values, bars() - first, bars() - last);
  }
  if (columns == nullptr) return part;
  columns->clear();
  for (const std::span<const Column> given : {covariates, outside}) {
    for (const auto& [name, values] : given) columns->push_back({name, between(values, bars() - first, bars() - last)});
  }
  part.covariates = std::span(*columns).first(covariates.size());
  part.outside = std::span(*columns).last(outside.size());
  return part;
}

std::string find_fault(const History& history, std::span<const Covariate> covariates) {
  const std::size_t bars = history.bars();
  if (bars == 0) return "the history has no prices";
  if (bars - 1 > kMaxPeriods) return concatenate(bars - 1, " periods are more than the limit of ", kMaxPeriods);
  const std::size_t volumes = history.volume.size();
  if (volumes != 0 && volumes != bars && volumes != bars - 1) {
    return concatenate(bars, " prices need ", bars - 1, " or ", bars, " volumes, not ", volumes);
  }
  std::string fault = find_prior_fault(history.prior);
  if (fault.empty()) fault = find_contract_fault(history.contract);
  return fault.empty() ? find_bar_fault(history, covariates) : fault;
}

std::map<std::size_t, std::string> find_faults(std::span<const History> histories,
                                               std::span<const Covariate> covariates) {
  std::map<std::size_t, std::string> faults;
  for (std::size_t market = 0; market < histories.size(); ++market) {
    if (std::string fault = find_fault(histories[market], covariates); !fault.empty())
      faults[market] = std::move(fault);
  }
  if (histories.size() <= kMaxContracts) return faults;
  for (const auto& event : events_of(histories, &History::contract)) {
    if (event.size() <= kMaxContracts) continue;
    for (const std::size_t market : event) faults.try_emplace(market, crowded_event_fault());
  }
  return faults;
}

void validate(std::span<const History> histories, std::span<const Covariate> covariates) {
  for (const auto& [market, fault] : find_faults(histories, covariates)) throw InvalidHistory(market, fault);
}

}  // namespace pmbip
