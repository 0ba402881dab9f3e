// One outcome's particles as they are saved, apart from the structs that work on them.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "paper/inference/smc.hpp"
#include "pipeline/live/archive.hpp"
#include "pmbip/model.hpp"

namespace pmbip::detail {

struct SavedParticles {
  Particles::Counters counters;
  std::vector<float> points;  ///< Particle by particle.
  std::vector<double> log_likelihood;
  std::vector<double> log_weight;
  std::vector<std::uint32_t> ancestors;

  /// Serves both directions.
  template <class Archive>
  void transfer(Archive& archive) {
    // Binding every member by name makes this fail to compile once there is one that is not saved.
    auto& [random, observations, evaluations, rejuvenations, unmixed, log_m, settled_log_m, settled_variance,
           step_size] = counters;
    archive("random", random);
    archive("evaluations", evaluations);
    archive("rejuvenations", rejuvenations);
    archive("unmixed", unmixed);
    archive("log_m", log_m);
    archive("settled_log_m", settled_log_m);
    archive("settled_variance", settled_variance);
    archive("step_size", step_size);
    archive("points", points);
    archive("log_likelihood", log_likelihood);
    archive("log_weight", log_weight);
    archive("ancestors", ancestors);
  }
};

/// Into new particles of the same model, count and outcome. Throws std::invalid_argument for impossible values.
void restore(SavedParticles saved, const Model& model, std::uint64_t periods, Particles& particles);

void write_smc(Writer& write, const Smc& smc);
/// Into a new Smc of the same model and count. Throws as `restore` does.
void read_smc(Reader& read, const Model& model, std::uint64_t periods, Smc& smc);

}  // namespace pmbip::detail
