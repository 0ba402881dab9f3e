// "pmbip stream 1" held the bytes of its structs. These are their layouts, which must never change.
#include "pipeline/known.hpp"
#include "pipeline/live/saved.hpp"
#include "pipeline/live/saved_particles.hpp"

namespace pmbip::detail {
namespace {

struct BarsFormat1 {
  std::array<std::uint64_t, 4> preparation;  ///< The model holds the same.
  double log_odds, previous_move, volatility, volume_total, traded_bars;
  double stall_periods, lead, lead_square, move_square;
  std::uint64_t bars, periods;
  double prior_log_odds;
  std::uint8_t has_prior;
  double last_price;
  std::uint8_t moved, traded;
};
static_assert(sizeof(BarsFormat1) == 152);

struct PeriodFormat1 {
  float move, volume, log_volume, previous_move, log_volatility, log_level, stall;
};

static_assert(sizeof(Particles::Counters) == 80,
              "This format holds their bytes, so it needs its own copy if they change.");

/// Points came in blocks of this many, a coordinate at a time.
constexpr std::size_t kBlock = 16;

SavedParticles read_particles(Reader& read) {
  SavedParticles particles;
  std::int32_t outcome = 0;
  std::vector<float> blocks;
  std::vector<float> parameters;  // They follow from the points.
  read(particles.counters);
  read(outcome);
  read(blocks);
  read(parameters);
  read(particles.log_likelihood);
  read(particles.log_weight);
  read(particles.ancestors);
  const std::size_t count = particles.log_weight.size();
  expect_saved(count > 0 && count % kBlock == 0 && blocks.size() % count == 0, "the count of particles");
  const std::size_t dimension = blocks.size() / count;
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t row = 0; row < dimension; ++row) {
      particles.points.push_back(blocks[(i / kBlock * dimension + row) * kBlock + i % kBlock]);
    }
  }
  return particles;
}

/// The bars that made these periods, as far as they tell. Bars that were no period are lost.
struct Replay {
  std::vector<double> log_odds, volume;

  Replay(const BarsFormat1& old, const std::vector<PeriodFormat1>& periods, bool relative_volume)
      : log_odds(periods.size() + 1, old.log_odds) {
    for (std::size_t t = periods.size(); t-- > 0;) log_odds[t] = log_odds[t + 1] - periods[t].move;
    const double unit = relative_volume && old.traded_bars > 0 ? old.volume_total / old.traded_bars : 1;
    for (std::size_t t = 0; old.traded != 0 && t < periods.size(); ++t) volume.push_back(unit * periods[t].volume);
  }
};

}  // namespace

// The fair-price filter is run on the periods' moves. A model that reads the fair price gets new periods and particles
// from that, and any other keeps those that were saved.
void read_stream_format_1(Reader& read, LiveState& live) {
  const Model& model = live.forecaster.model;
  Options& options = live.forecaster.options;
  std::uint64_t count = 0;
  BarsFormat1 old{};
  std::vector<PeriodFormat1> periods;
  read(count);
  read(old);
  read(periods);
  std::array<SavedParticles, 2> particles;
  for (SavedParticles& one : particles) one = read_particles(read);
  if (particles[0].log_weight.size() > kBlock) options.n_particles = particles[0].log_weight.size();
  validate(options);
  expect_saved(old.bars <= kMaxPeriods + 1 && periods.size() < std::max<std::uint64_t>(old.bars, 1),
               "the count of bars");

  const Replay replay(old, periods, model.spec().preparation.relative_volume);
  const History history = old.bars == 0 ? History{} : History{.volume = replay.volume, .log_odds = replay.log_odds};
  expect_saved(old.bars == 0 || find_fault(history).empty(), "a period");
  const bool is_filtered = price_model(model).filters_prices();
  Team team({});
  MarketState& state = live.markets.emplace_back();
  live.ids.emplace_back();
  live.contracts.emplace_back();
  state.prior_log_odds = old.has_prior != 0 ? old.prior_log_odds : kUnknown;
  if (model.dimension() == 0) {
    KnownModel(model).take_bars({&history, 1}, {&state, 1}, team);
  } else {
    SampledMarket& sampled = live.sampled.emplace_back(model, options);
    price_model(model).take_bars(model, {&history, 1}, {&state, 1}, team, [&](const MarketPeriod& made) {
      sampled.periods.push_back(convert_period<float>(made.period));
    });
    if (is_filtered) {
      sampled.smc.advance(MarketTarget(model.layout(), sampled.periods), team);
    } else {
      sampled.periods.clear();
      for (const PeriodFormat1& at : periods) {
        sampled.periods.push_back(
            {{at.move, at.volume, at.log_volume, at.previous_move, at.log_volatility, at.log_level}, {}});
      }
      state.periods = static_cast<double>(periods.size());
      for (const int y : {0, 1}) restore(std::move(particles[y]), model, periods.size(), sampled.smc.particles[y]);
    }
  }
  if (!is_filtered) {
    state.preparer = {old.log_odds, old.previous_move, old.volatility, old.volume_total, old.traded_bars};
    if (model.dimension() == 0) state.log_likelihood = {particles[0].counters.log_m, particles[1].counters.log_m};
  }
  state.fair.reader.bars = static_cast<double>(old.bars);
  state.last_price = old.last_price;
}

}  // namespace pmbip::detail
