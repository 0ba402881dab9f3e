#include "moves/traders/circulation.hpp"

#include <algorithm>
#include <cstddef>
#include <unordered_map>
#include <utility>

namespace pmbip::detail {
namespace {

/// Two accounts are close if they traded this often, and for this share of each one's volume in the market. A market
/// maker's contracts come back too, but from many customers, of whom none is close.
constexpr double kLeastTrades = 3, kLeastShare = 0.15;
/// The search for a way round gives up after reaching this many accounts.
constexpr std::size_t kMostAccounts = 16;

std::pair<std::int32_t, std::int32_t> ends_of(const Flow& flow) { return {flow.seller, flow.buyer}; }

std::vector<Flow> summed_flows(std::span<const Fill> fills) {
  std::vector<Flow> each, flows;
  for (const Fill& fill : fills) {
    if (fill.side == 0 || fill.taker < 0 || fill.maker < 0) continue;
    each.push_back(fill.side > 0 ? Flow{fill.maker, fill.taker, fill.size, 1}
                                 : Flow{fill.taker, fill.maker, fill.size, 1});
  }
  std::ranges::stable_sort(each, {}, ends_of);
  for (const Flow& flow : each) {
    if (flows.empty() || ends_of(flows.back()) != ends_of(flow)) flows.push_back({flow.seller, flow.buyer, 0, 0});
    flows.back().volume += flow.volume;
    ++flows.back().trades;
  }
  return flows;
}

/// Those between close accounts, in order of seller.
std::vector<Flow*> close_flows(std::span<Flow> flows) {
  std::unordered_map<std::int32_t, double> volumes;
  for (const Flow& flow : flows) {
    volumes[flow.seller] += flow.volume;
    volumes[flow.buyer] += flow.volume;
  }
  std::vector<Flow*> close;
  for (Flow& flow : flows) {
    const std::pair reversed(flow.buyer, flow.seller);
    const auto found = std::ranges::lower_bound(flows, reversed, {}, ends_of);
    const Flow back = found != flows.end() && ends_of(*found) == reversed ? *found : Flow{};
    const bool is_close =
        flow.trades + back.trades >= kLeastTrades &&
        flow.volume + back.volume >= kLeastShare * std::max(volumes[flow.seller], volumes[flow.buyer]);
    if (is_close || flow.seller == flow.buyer) close.push_back(&flow);
  }
  return close;
}

/// The shortest cycle that starts with `first` and has volume left on every flow, by breadth-first search; else empty.
std::vector<Flow*> cycle_from(Flow* first, std::span<Flow* const> close) {
  struct Step {
    Flow* flow;
    std::size_t previous;
  };
  std::vector<Step> steps{{first, 0}};
  for (std::size_t at = 0; at < std::min(steps.size(), kMostAccounts); ++at) {
    const std::int32_t holder = steps[at].flow->buyer;
    if (holder == first->seller) {
      std::vector<Flow*> cycle{first};
      for (std::size_t step = at; step > 0; step = steps[step].previous) cycle.push_back(steps[step].flow);
      return cycle;
    }
    for (Flow* next : std::ranges::equal_range(close, holder, {}, &Flow::seller)) {
      const bool is_new = std::ranges::none_of(steps, [&](Step step) { return step.flow->buyer == next->buyer; });
      if (is_new && next->circular < next->volume) steps.push_back({next, at});
    }
  }
  return {};
}

}  // namespace

std::vector<Flow> flows_of(std::span<const Fill> fills) {
  std::vector<Flow> flows = summed_flows(fills);
  const std::vector<Flow*> close = close_flows(flows);
  const auto left = [](const Flow* flow) { return flow->volume - flow->circular; };
  for (Flow* first : close) {
    // Each cycle uses up at least one flow.
    while (left(first) > 0) {
      const std::vector<Flow*> cycle = cycle_from(first, close);
      if (cycle.empty()) break;
      const double amount = left(std::ranges::min(cycle, {}, left));
      for (Flow* flow : cycle) flow->circular = left(flow) > amount ? flow->circular + amount : flow->volume;
    }
  }
  return flows;
}

}  // namespace pmbip::detail
