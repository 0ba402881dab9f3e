// Grouping markets into events, and writing what an event says back into its contracts' results.
#include <algorithm>
#include <cmath>

#include "events/moments.hpp"
#include "pmbip/fair_price.hpp"
#include "support/check.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

namespace {

bool is_bounded(const Contract& contract) { return std::isfinite(contract.lower) || std::isfinite(contract.upper); }

/// For an Evidence or a PathPoint.
template <class Result>
void revise(Result& result, const Member& member) {
  const FairPrice fair{member.fair, member.variance};
  result.fair_price = fair.price();
  std::tie(result.fair_lower, result.fair_upper) = fair.interval();
  result.fair_variance = member.variance;
  result.log_bf += member.posterior - result.posterior_log_odds;
  result.posterior_log_odds = member.posterior;
  result.posterior = member.posterior == member.fair ? result.fair_price : sigmoid(member.posterior);
  result.information_gain = information_gain(member.posterior, member.prior);
}

// By Bayes' rule m_y = m P(y | prices) / P(y). The siblings change the posterior, and m stays that of the market's own
// prices.
void revise_evidence(Evidence& evidence, const Member& member, bool contradicted) {
  evidence.log_m1 += log_probabilities(member.posterior)[1] - log_probabilities(evidence.posterior_log_odds)[1];
  revise(evidence, member);
  evidence.log_m0 = evidence.log_m1 - evidence.log_bf;
  if (member.idle > FairPrice::kStaleGaps) evidence.status |= Doubt::stale;
  if (contradicted) evidence.status |= Doubt::contradicted;
}

}  // namespace

std::string find_fault(const Contract& contract) {
  if (contract.kind == EventKind::none) return {};
  if (contract.lower >= contract.upper || contract.lower == HUGE_VAL || contract.upper == -HUGE_VAL) {
    return concatenate("it pays where lower < quantity <= upper, so it never could with lower ", contract.lower,
                       " and upper ", contract.upper);
  }
  return contract.kind == EventKind::nested && !is_bounded(contract)
             ? "a nested contract needs a strike: lower for one that pays above it, or upper for one that pays below"
             : "";
}

void validate(const Siblings& siblings) {
  for (const double value :
       {siblings.noise_scale, siblings.base_noise, siblings.tail_noise, siblings.early_noise, siblings.common_noise}) {
    require(value >= 1e-9 && value <= 1e6, "the siblings' noise must lie in [1e-9, 1e6], not ", value);
  }
}

Events::Events(std::span<const Contract> contracts, const Siblings& siblings, const Anchor& anchor)
    : contracts_(contracts.begin(), contracts.end()), siblings_(siblings), anchor_(anchor), starts_{0} {
  validate(siblings);
  std::vector<std::size_t> order;
  for (std::size_t market = 0; market < contracts.size(); ++market) {
    if (const std::string fault = find_fault(contracts[market]); !fault.empty()) throw InvalidHistory(market, fault);
    if (contracts[market].kind != EventKind::none) order.push_back(market);
  }
  const auto code = [&](std::size_t market) { return contracts[market].event; };
  if (!std::ranges::is_sorted(order, {}, code)) std::ranges::stable_sort(order, {}, code);
  for (auto first = order.begin(); first != order.end();) {
    const auto last =
        std::find_if(first, order.end(), [&](std::size_t market) { return code(market) != code(*first); });
    if (static_cast<std::size_t>(last - first) > kMaxContracts) {
      throw InvalidHistory(*first, concatenate("its event has ", last - first, " contracts, over ", kMaxContracts));
    }
    // Beside strikes, a contract with no bounds has no known relation to the quantity.
    const bool nested = std::any_of(first, last, [&](std::size_t i) { return contracts[i].kind == EventKind::nested; });
    std::copy_if(first, last, std::back_inserter(markets_),
                 [&](std::size_t market) { return !nested || is_bounded(contracts[market]); });
    starts_.push_back(markets_.size());
    first = last;
  }
}

JointForecast Events::read_together(std::span<const Clock> clocks, std::span<Evidence> evidence,
                                    const Execution& execution) const {
  require_results(*this, clocks, evidence);
  JointForecast found;
  for (const Evidence& own : evidence) found.log_odds.push_back(anchor_(own.posterior_log_odds, own.last_log_odds));
  found.contradicted = for_each_event(*this, 1, execution, [&](Team& /*team*/, std::size_t i, Event& event) {
    take_latest(event, contracts_, markets(i), clocks, evidence);
    if (event.members.size() < 2) return;
    event.read(siblings_, anchor_);
    for (const Member& member : event.members) {
      revise_evidence(evidence[member.market], member, event.contradicted);
      found.log_odds[member.market] = member.forecast;
    }
  });
  return found;
}

JointForecast Events::read_together(std::span<const History> histories, Paths paths, const Execution& execution) const {
  const double bars = require_results(*this, histories, paths);
  JointForecast found;
  std::vector<std::size_t> offsets;
  for (const auto& path : paths) {
    offsets.push_back(found.log_odds.size());
    for (const PathPoint& own : path) found.log_odds.push_back(anchor_(own.posterior_log_odds, own.log_odds));
  }
  found.contradicted = for_each_event(*this, bars, execution, [&](Team& team, std::size_t i, Event& event) {
    for (Moments moments(contracts_, markets(i), histories, paths); moments.next(event); team.check()) {
      if (event.members.size() < 2) continue;
      event.read(siblings_, anchor_);
      for (const Member& member : event.members) {
        if (!moments.is_new(member)) continue;
        revise(paths[member.market][moments.bar(member)], member);
        found.log_odds[offsets[member.market] + moments.bar(member)] = member.forecast;
      }
    }
  });
  return found;
}

}  // namespace pmbip
