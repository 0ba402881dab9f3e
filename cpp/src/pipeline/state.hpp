// What the pipeline holds of one market, from its own bars alone.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "events/event.hpp"
#include "fair/markets.hpp"
#include "paper/inference/method.hpp"
#include "prices/activity.hpp"

namespace pmbip::detail {

/// All that is remembered of a market's bars, apart from their periods. Its size does not grow with them.
struct MarketState {
  FairState fair;
  Preparer::State preparer{};
  Schedule schedule{};
  double prior_log_odds = kUnknown;  ///< Unknown until the first bar, unless it was given.
  double last_price = 0;
  double last_log_odds = 0;
  double last_bar = kUnknown;  ///< For a live market, a hash of that bar's volume and quotes.
  double periods = 0;
  double moves = 0;  ///< The periods with a move, for a model that reads prices as printed.
  std::array<double, 2>
      log_likelihood{};  ///< By outcome, with no free parameter. Under the fair price only their difference counts.
  Activity activity{};   ///< Only live markets keep it up, as a batch needs it only for a price forecast.

  [[nodiscard]] std::size_t bars() const { return static_cast<std::size_t>(fair.reader.bars); }
};

/// What a market's bars say, before the trader types and the siblings have read them.
struct Summary {
  Clock clock{};  ///< It has no bar if the history has a fault.
  Contract contract{};
  Schedule schedule{};
  double prior_log_odds = kUnknown;
  double last_price = kUnknown;
  double last_log_odds = kUnknown;
  Belief fair{{kUnknown, kUnknown}};
  double first_log_odds = kUnknown;  ///< Of the fair price, where the filter accounts for the prices.
  /// log p(prices | YES), where the filter gives it, and the log BF that goes with it. The types then say only how
  /// p(prices) divides between the outcomes.
  double log_m1 = kUnknown, log_bf = kUnknown;
  std::size_t periods = 0;
  unsigned status = Doubt::invalid;
};

/// The same with the types' marginal likelihoods.
struct Alone {
  Summary summary{};
  Marginals marginals{{NAN, NAN}, {NAN, NAN}, {NAN, NAN}, NAN, NAN, 0, 0, NAN};
  Adjustment outside{};

  [[nodiscard]] Standing standing(std::size_t market) const {
    const double posterior = summary.prior_log_odds + (marginals.log_m[1] - marginals.log_m[0]);
    return {market,    summary.contract,      summary.schedule, summary.clock, summary.fair, summary.prior_log_odds,
            posterior, summary.last_log_odds, outside};
  }
};

struct Prepared {
  std::vector<Period> periods;
  std::vector<std::size_t> bar;  ///< The bar at which each period ends.
  double first_log_odds = 0;     ///< Where the periods' moves begin.
  Summary summary;
};

}  // namespace pmbip::detail
