// The filter's kernels on every instruction set, and live markets.
#include <array>
#include <bit>
#include <cmath>
#include <vector>

#include "data/readings.hpp"
#include "expect.hpp"
#include "fair/kernels.hpp"
#include "pmbip/pmbip.hpp"
#include "support/random.hpp"

namespace {

using namespace pmbip;
using namespace pmbip::detail;
using namespace pmbip::testing;

/// Single precision leaves about 1e-6 in each step, and the filter forgets it.
void check_kernels_against_double_precision() {
  constexpr std::size_t kSteps = 200;
  const FairPriceFilter venue;
  Random random(1);
  const auto heavy = [&] { return static_cast<float>(random.student_t(3)); };
  const auto unit = [&] { return static_cast<float>(random.uniform()); };
  std::vector<RecordLanes<Reading>> readings(kSteps);
  RecordLanes<FilterState> first;
  Lanes counts;
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    first.set(lane, first_state(venue, 0.5 * static_cast<double>(lane) - 4, {}));
    counts[lane] = static_cast<float>(kSteps - 10 * lane);
    float level = 0;
    for (auto& row : readings) {
      level += 0.05F * heavy();
      row.set(lane, {std::exp(0.05F * heavy()), level, 10 * unit(), 60 * unit(), unit(), 0.1F * unit(), unit()});
    }
  }
  for (const FilterKernels* table : available<FilterKernels>()) {
    RecordLanes<FilterState> states = first;
    LaneValues log_density{};
    table->advance(convert_record<float>(settings_of(venue)), {kLanes, counts, readings, nullptr}, states,
                   log_density.data());
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      auto state = convert_record<double>(first.get(lane));
      double exact = 0;
      for (std::size_t t = 0; t < static_cast<std::size_t>(counts[lane]); ++t) {
        exact += update(settings_of(venue), state, convert_record<double>(readings[t].get(lane))).log_density;
      }
      expect_near(states.get(lane).fair(), state.fair(), 2e-5, table->name, "fair log-odds");
      expect_near(states.get(lane).variance(kFair) / state.variance(kFair), 1, 1e-3, table->name, "variance");
      expect_near(log_density[lane], exact, 2e-3, table->name, "log density");
    }
  }
}

void check_live_markets() {
  const std::vector<double> price{0.4, 0.43, 0.9, 0.44, 0.44, 0.47};
  const std::vector<double> volume{0, 5, 1, 8, 0, 3};
  const std::vector<History> whole{{.price = price, .volume = volume}, {.price = std::span(price).first(3)}};
  for (const Model& model : {Model::market(), Model::market().with_priors({{"b1", Prior::fixed(1.5)}})}) {
    LiveMarkets live(model);
    const std::vector<std::size_t> both{live.add("a"), live.add("b")};
    live.update(both, std::vector<History>{{.price = std::span(price).first(2), .volume = std::span(volume).first(2)},
                                           whole[1]});
    live = LiveMarkets::from_bytes(live.to_bytes());
    const std::vector<History> rest{{.price = std::span(price).subspan(2), .volume = std::span(volume).subspan(2)}};
    expect_throws<std::invalid_argument>([&] { live.update(std::vector<std::size_t>{2}, rest); }, "no market 2");
    live.update(std::span(both).first(1), rest);
    const std::vector<Evidence> batch = infer(model, whole);
    for (const std::size_t market : both) {
      expect(live.evidence(market).posterior == batch[market].posterior, "live is the batch for market", market);
      expect_near(fair_prices({}, whole)[market].price(), batch[market].fair_price, 1e-15, "the fair price");
      expect(fair_paths({}, whole)[market].back().variance == batch[market].fair_variance, "the path's end");
    }
    live.remove(std::span(both).first(1));
    expect(live.find("b") == 0 && !live.find("a") && live.evidence(0).posterior == batch[1].posterior, "removal");
    expect_throws<std::invalid_argument>([&] { live.add("b"); }, "already");
  }
}

/// The vectorised loops against one bar at a time, on quotes that freeze, go missing and are traded through.
void check_blocks_against_single_bars() {
  constexpr std::size_t kBars = 1000;
  Random random(2);
  const auto sometimes = [&](double chance) { return random.uniform() < chance; };
  std::vector<double> price{0.5}, volume{0}, bid{0.49}, ask{0.51}, size{1}, time{0};
  for (std::size_t bar = 1; bar < kBars; ++bar) {
    price.push_back(sometimes(0.4) ? std::round(100 * random.uniform()) / 100 : price.back());
    volume.push_back(sometimes(0.3) ? 5 : 0);
    bid.push_back(sometimes(0.7) ? bid.back() : sometimes(0.2) ? kUnknown : 0.9 * price.back());
    ask.push_back(bid.back() + 0.02);
    size.push_back(sometimes(0.9) ? size.back() : 9 * random.uniform());
    time.push_back(sometimes(0.1) ? kUnknown : static_cast<double>(bar * bar));
  }
  const FairPriceFilter venue;
  const History quoted{
      .price = price, .volume = volume, .bid = bid, .ask = ask, .time = time, .bid_size = size, .ask_size = price};
  for (const ReaderKernels* table : available<ReaderKernels>()) {
    for (const History& history : {quoted, History{.price = price, .volume = volume}, History{.log_odds = price}}) {
      BarReader whole;
      whole.start(venue, history);
      BarReader single = whole;
      ReadingBlock block, one;
      for (block.end = 1; block.end < kBars;) {
        table->read(whole, venue, history, block.end, block);
        std::size_t found = 0;
        for (std::size_t bar = block.first; bar < block.end; ++bar) {
          table->read(single, venue, history.slice(0, bar + 1), bar, one);
          if (one.count == 0) continue;
          using Values = std::array<float, ReadingBlock::kMembers>;
          expect(found < block.count && block.bar(found) == bar &&
                     std::bit_cast<Values>(block[found]) == std::bit_cast<Values>(one[0]),
                 table->name, "the reading at bar", bar);
          ++found;
        }
        expect(found == block.count && whole.still_bars == single.still_bars && whole.idle_bars == single.idle_bars,
               table->name, "the block from bar", block.first);
      }
    }
  }
}

}  // namespace

int main() {
  check_kernels_against_double_precision();
  check_blocks_against_single_bars();
  check_live_markets();
  return finish();
}
