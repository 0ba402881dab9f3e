#include "paper/population/training.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "data/groups.hpp"
#include "paper/kernel/kernels.hpp"
#include "support/check.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

/// About how many passes a fit makes. Progress nears its end as the count passes this.
constexpr double kUsualPasses = 25;

void check(const Resolved& resolved, const Model& model) {
  const std::size_t count = resolved.histories.size();
  if (!resolved.outcomes.empty()) require_outcomes(resolved.outcomes, count);
  require_each_or_none(resolved.events.size(), count, "event");
  require_each_or_none(resolved.weights.size(), count, "weight");
  for (const double weight : resolved.weights) {
    require(weight >= 0 && std::isfinite(weight), "weights must be finite and at least 0, not ", weight);
  }
  validate(resolved.histories, model.spec().covariates);
}

/// Ignores volume, the outcome and the direction of the moves, so that none of them decides a market's fold.
std::uint64_t fingerprint(const Example& market) {
  std::uint64_t key = derive(0, std::bit_cast<std::uint32_t>(static_cast<float>(std::abs(market.last_log_odds))));
  const std::span<const double> levels =
      market.history.log_odds.empty() ? market.history.price : market.history.log_odds;
  for (std::size_t bar = 1; bar < levels.size(); ++bar) {
    const auto move = static_cast<float>(std::abs(levels[bar] - levels[bar - 1]));
    key = move > 0 ? 31 * key + std::bit_cast<std::uint32_t>(move) : key;
  }
  return derive(0, key);
}

}  // namespace

Training::Training(const Forecaster& start, const Resolved& resolved, const Execution& execution)
    : model(start.model.for_fitting()),
      keeps_decided_(resolved.keep_decided),
      execution_(execution),
      team_(reporting()) {
  check(resolved, model);
  const Calendar calendar(resolved.histories, resolved.clocks, keeps_decided_ ? Phase::whole : Phase::before);
  const double heaviest = resolved.weights.empty() ? 1 : std::ranges::max(resolved.weights);
  for (std::size_t i = 0; i < resolved.histories.size(); ++i) {
    const double weight = resolved.weights.empty() ? 1 : resolved.weights[i];
    if (weight == 0) continue;
    const History& whole = resolved.histories[i];
    const std::size_t usable = calendar.times(i).size();
    if (usable == 0) continue;
    History history = whole.first(usable, columns_.emplace_back());
    history.prior = start.prior_for(history.prior);
    const std::size_t code = resolved.events.empty() ? i : static_cast<std::size_t>(resolved.events[i]);
    markets.push_back({whole, history, resolved.outcomes.empty() ? 0 : resolved.outcomes[i], weight / heaviest, code,
                       history.log_odds_at(history.bars() - 1), calendar.lifetimes()[i].clock});
  }
  require(!markets.empty(),
          "a fit needs at least one market with a weight above zero, and a price before its event_time");
  arrange();
}

void Training::arrange() {
  std::vector<std::pair<std::uint64_t, std::size_t>> order;
  for (const Example& market : markets) order.emplace_back(fingerprint(market), order.size());
  std::ranges::sort(order, {}, [&](const auto& entry) {
    const Example& market = markets[entry.second];
    return std::tuple(entry.first, market.last_log_odds, market.outcome, market.weight, market.event);
  });

  std::vector<Example> sorted;
  Groups by_event;
  for (const auto& [key, i] : order) {
    by_event.add(static_cast<std::int64_t>(markets[i].event), sorted.size());
    sorted.push_back(std::move(markets[i]));
  }
  markets = std::move(sorted);
  double total = 0;
  for (const auto& members : by_event) {
    for (const std::size_t i : members) {
      markets[i].event = events;
      total += markets[i].weight /= static_cast<double>(members.size());
    }
    ++events;
  }
  for (Example& market : markets) market.weight *= static_cast<double>(events) / total;
}

std::vector<History> Training::histories(History Example::* which) const {
  std::vector<History> all(markets.size());
  std::ranges::transform(markets, all.begin(), which);
  return all;
}

Calendar Training::calendar_of(std::span<const History> all) const {
  std::vector<std::int64_t> clocks(markets.size());
  std::ranges::transform(markets, clocks.begin(), &Example::clock);
  return {all, clocks, keeps_decided_ ? Phase::whole : Phase::before};
}

Cut Training::last_cut() const {
  const std::vector<History> all = histories();
  const Calendar calendar = calendar_of(all);
  std::vector<double> moments(all.size());
  std::ranges::transform(calendar.lifetimes(), moments.begin(), &Lifetime::last);
  Cut cut = calendar.at(moments);
  for (CutPoint& market : cut) market.is_open = market.is_open && (keeps_decided_ || !market.is_decided);
  return cut;
}

std::vector<Cut> Training::cuts(bool prefers_ends) const {
  const std::vector<History> all = histories();
  const std::vector<Cut> found = calendar_of(all).for_fitting(prefers_ends, keeps_decided_);
  require(std::ranges::any_of(found, [](const Cut& cut) { return std::ranges::any_of(cut, &CutPoint::is_open); }),
          "every price already shows its result, so outcomes can teach nothing. Give earlier prices, or use "
          "decided=\"keep\" if these were still in doubt");
  return found;
}

Execution Training::reporting() {
  if (!execution_.progress) return execution_;
  return {execution_.threads, [this](std::size_t done, std::size_t total) {
            const double passes =
                static_cast<double>(passes_ - 1) + static_cast<double>(done) / static_cast<double>(total);
            const double share = -std::expm1(-2 * passes / kUsualPasses);
            reported_ = std::max(reported_, static_cast<std::size_t>(share * static_cast<double>(markets.size())));
            return execution_.progress(reported_, markets.size());
          }};
}

Execution Training::next_pass() {
  ++passes_;
  return reporting();
}

void Training::for_each(const std::function<void(const Example&, std::size_t)>& body, std::size_t stride) {
  ++passes_;
  team_.for_each((markets.size() + stride - 1) / stride, 4 * block_nanoseconds(periods / markets.size()),
                 [&](std::size_t i) { body(markets[i * stride], i * stride); });
}

VectorXd Training::sum(Index size, const std::function<VectorXd(const Example&)>& term, std::size_t stride) {
  // A fixed number of partial sums, so that rounding does not depend on the threads.
  const std::size_t shards = std::min<std::size_t>(markets.size(), 256);
  MatrixXd sums = MatrixXd::Zero(size, static_cast<Index>(shards));
  ++passes_;
  team_.for_each(shards, block_nanoseconds(periods / shards / stride), [&](std::size_t shard) {
    for (std::size_t i = shard * stride; i < markets.size(); i += shards * stride) {
      team_.check();
      sums.col(static_cast<Index>(shard)) += markets[i].weight * term(markets[i]);
    }
  });
  return sums.rowwise().sum();
}

VectorXd Training::log_likelihood(const MatrixXd& points, std::size_t stride) {
  const LatentPoints latent_points(model, points);
  return sum(
      points.cols(),
      [&](const Example& market) { return latent_points.log_likelihood(market.periods, market.outcome); }, stride);
}

}  // namespace pmbip::detail
