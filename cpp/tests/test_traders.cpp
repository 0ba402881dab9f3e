// Traders' types through the public header alone.
#include <cstdint>
#include <stdexcept>
#include <vector>

#include "expect.hpp"
#include "pmbip/traders.hpp"
#include "support/random.hpp"

using namespace pmbip;
using namespace pmbip::testing;

int main() {
  // In each of 60 markets the price jumps ten cents half way. Account 0 trades just before, on the jump's side.
  std::vector<std::int32_t> market, taker;
  std::vector<double> price;
  std::vector<std::int8_t> side;
  detail::Random random;
  const auto toss = [&] { return static_cast<std::int8_t>(random.uniform() < 0.5 ? 1 : -1); };
  for (std::int32_t number = 0; number < 60; ++number) {
    const std::int8_t jump = toss();
    for (int trade = 0; trade < 40; ++trade) {
      market.push_back(number);
      taker.push_back(trade == 19 ? 0 : 1 + static_cast<std::int32_t>(random() % 30));
      side.push_back(trade == 19 ? jump : toss());
      price.push_back(0.5 + 0.01 * side.back() + (trade >= 20 ? 0.1 * jump : 0));
    }
  }
  const Trades trades{.market = market, .price = price, .side = side, .taker = taker};
  const TraderTables tables = traders(trades);
  expect(tables.traders.size() == 31 && tables.markets.size() == 60, "a row for each account and market");
  const TraderSummary& informed = tables.traders[0];
  expect(informed.q_value < 1e-6 && informed.p_informed > 0.999, "the informed account is found", informed.q_value);
  expect(informed.edge_lower > 0.05 && informed.edge < 0.1, "its edge is about the jump less a cent", informed.edge);
  expect(tables.traders[1].p_noise > 0.9, "another is a noise trader", tables.traders[1].p_noise);

  Trades faulty = trades;
  faulty.taker = trades.taker.first(3);
  expect_throws<std::invalid_argument>([&] { traders(faulty); }, "has 3 values");
  const std::vector<double> too_few{1, 0};
  faulty = trades;
  faulty.outcome = too_few;
  expect_throws<std::invalid_argument>([&] { traders(faulty); }, "60 markets have 2");
  return finish();
}
