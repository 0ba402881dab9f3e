#include "pmbip/history.hpp"

#include <algorithm>
#include <cmath>

#include "model/bar_faults.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

double price_to_log_odds(double price) { return logit(std::clamp(price, kPriceBound, 1 - kPriceBound)); }

double sigmoid(double log_odds) { return 1 / (1 + std::exp(-log_odds)); }

double History::log_odds_at(std::size_t bar) const {
  return log_odds.empty() ? price_to_log_odds(price[bar]) : log_odds[bar];
}

double History::price_at(std::size_t bar) const { return log_odds.empty() ? price[bar] : sigmoid(log_odds[bar]); }

std::optional<double> History::volume_at(std::size_t bar) const {
  if (volume.empty()) return std::nullopt;
  return volume[bar + volume.size() - bars()];
}

double History::prior_log_odds() const { return prior ? logit(*prior) : log_odds_at(0); }

History History::first(std::size_t count, std::vector<Column>& columns) const {
  const std::size_t dropped = bars() - count;
  const auto shorten = [dropped](std::span<const double>& values) {
    values = values.first(values.size() - std::min(dropped, values.size()));
  };
  History earlier = *this;
  for (auto* values : {&earlier.price, &earlier.volume, &earlier.log_odds, &earlier.bid, &earlier.ask, &earlier.time}) {
    shorten(*values);
  }
  columns.assign(covariates.begin(), covariates.end());
  for (Column& column : columns) shorten(column.values);
  earlier.covariates = columns;
  return earlier;
}

std::string find_fault(const History& history, std::span<const Covariate> covariates) {
  const std::size_t bars = history.bars();
  if (bars == 0) return "the history has no prices";
  if (bars - 1 > kMaxPeriods) return concatenate(bars - 1, " periods are more than the limit of ", kMaxPeriods);
  const std::size_t volumes = history.volume.size();
  if (volumes != 0 && volumes != bars && volumes != bars - 1) {
    return concatenate(bars, " prices need ", bars - 1, " or ", bars, " volumes, not ", volumes);
  }
  const std::string fault = find_prior_fault(history.prior);
  return fault.empty() ? find_bar_fault(history, covariates) : fault;
}

void validate(std::span<const History> histories, std::span<const Covariate> covariates) {
  for (std::size_t market = 0; market < histories.size(); ++market) {
    const std::string fault = find_fault(histories[market], covariates);
    if (!fault.empty()) throw InvalidHistory(market, fault);
  }
}

}  // namespace pmbip
