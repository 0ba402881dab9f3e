// "pmbip stream 1" held the bytes of its structs. These are their layouts, which must never change.
#include "posterior/saved_stream.hpp"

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

struct CountersFormat1 {
  std::array<std::uint64_t, 2> random;
  std::uint64_t periods, evaluations, rejuvenations, unmixed;
  double log_m, settled_log_m, settled_variance, step_size;
};

/// Points came in blocks of this many, a coordinate at a time.
constexpr std::size_t kBlock = 16;

SavedParticles read_particles(Reader& read, std::size_t dimension) {
  CountersFormat1 old{};
  std::int32_t outcome = 0;
  std::vector<float> blocks;
  std::vector<float> parameters;  // They follow from the points.
  read(old);
  read(outcome);
  read(blocks);
  read(parameters);
  SavedParticles particles{old.random,
                           old.evaluations,
                           old.rejuvenations,
                           old.unmixed,
                           old.log_m,
                           old.settled_log_m,
                           old.settled_variance,
                           old.step_size,
                           {},
                           {},
                           {},
                           {}};
  read(particles.log_likelihood);
  read(particles.log_weight);
  read(particles.ancestors);
  const std::size_t count = particles.log_weight.size();
  require(count % kBlock == 0 && blocks.size() == count * dimension, "the saved stream is damaged: it lacks particles");
  for (std::size_t i = 0; i < count; ++i) {
    for (std::size_t row = 0; row < dimension; ++row) {
      particles.points.push_back(blocks[(i / kBlock * dimension + row) * kBlock + i % kBlock]);
    }
  }
  return particles;
}

}  // namespace

void read_stream_format_1(Reader& read, SavedStream& stream) {
  std::uint64_t count = 0;
  BarsFormat1 old{};
  std::vector<PeriodFormat1> periods;
  read(count);
  read(old);
  read(periods);
  stream.summary = {.preparer = {old.log_odds, old.previous_move, old.volatility, old.volume_total, old.traded_bars,
                                 old.stall_periods, old.lead, old.lead_square, old.move_square},
                    .bars = old.bars,
                    .prior_log_odds = old.has_prior != 0 ? old.prior_log_odds : kUnknown,
                    .last_price = old.last_price,
                    .moved = old.moved,
                    .traded = old.traded};
  for (const PeriodFormat1& at : periods) {
    stream.periods.push_back(
        {{at.move, at.volume, at.log_volume, at.previous_move, at.log_volatility, at.log_level, at.stall}, {}});
  }
  for (SavedParticles& particles : stream.particles) particles = read_particles(read, stream.model.dimension());
}

}  // namespace pmbip::detail
