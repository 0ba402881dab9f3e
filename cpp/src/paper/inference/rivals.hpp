// Points away from the particles, whose likelihood is followed at every observation. One that catches up with the
// particles may mark a mode that they have lost.
#pragma once

#include <cstddef>
#include <vector>

#include "paper/inference/particles.hpp"

namespace pmbip::detail {

struct Rivals {
  Draws points;
  Draws theta;
  /// How far each one's log posterior was below the best when it was found, plus what it has lost to the particles
  /// since.
  std::vector<double> deficit;
  std::vector<double> largest_deficit;

  /// Replaces them by local maxima of the posterior, and by draws from the prior, which stand for modes that have yet
  /// to form. Returns the maxima. The best former rivals, and a particle of each hypothesis, are among the starts.
  Draws renew(const Target& target, Particles& particles, const Particles& others, Team& team);

  /// Takes the next observation, given in row `row` its log density under each rival, and under the particles.
  void take(const Draws& log_densities, std::size_t row, double log_predictive);
  /// Whether one has made up half of its largest deficit, and a few nats more.
  [[nodiscard]] bool is_one_gaining() const;
};

}  // namespace pmbip::detail
