// A stream's state as it is saved, apart from the structs that work on it.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/periods.hpp"
#include "pmbip/model.hpp"
#include "posterior/archive.hpp"

namespace pmbip::detail {

/// What a stream keeps of its bars, apart from their periods.
struct BarSummary {
  Preparer::State preparer{};
  std::uint64_t bars = 0;
  double prior_log_odds = kUnknown;  ///< Unknown until the first bar, unless it was given.
  double last_price = 0;
  double latest_time = kUnknown;
  std::uint64_t moved = 0;   ///< 1 once the price has moved.
  std::uint64_t traded = 0;  ///< 1 once a volume was positive.
};

/// One outcome's Particles, whose members these mirror.
struct SavedParticles {
  std::array<std::uint64_t, 2> random{};  ///< The key and the counter.
  std::uint64_t evaluations = 0;
  std::uint64_t rejuvenations = 0;
  std::uint64_t unmixed = 0;  ///< Rejuvenations that ran out of moves.
  double log_m = 0;
  double settled_log_m = 0;
  double settled_variance = 0;
  double step_size = 0;
  std::vector<float> points;  ///< Particle by particle.
  std::vector<double> log_likelihood;
  std::vector<double> log_weight;
  std::vector<std::uint32_t> ancestors;
};

struct SavedStream {
  Model model;
  BarSummary summary{};
  std::vector<FastPeriod> periods{};
  std::array<SavedParticles, 2> particles{};
};

/// In the newest format.
std::string write_stream(SavedStream stream);

/// From any format. Throws std::invalid_argument unless a stream can carry on from what the bytes hold.
SavedStream read_stream(std::string_view bytes);

/// What follows the model in "pmbip stream 1".
void read_stream_format_1(Reader& read, SavedStream& stream);

}  // namespace pmbip::detail
