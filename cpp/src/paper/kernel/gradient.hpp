// Exact derivatives of the log density. With r_k the responsibilities and rho_k the gate,
//   d log f = sum_k r_k d log f_k + (r_k - rho_k) d logit_k,
// and each type's own derivatives come from running its parts on dual numbers.
#pragma once

#include <array>

#include "paper/kernel/sources.hpp"

namespace pmbip::detail {
namespace {

/// A chunk's factors r_k and r_k - rho_k, scaled by the periods' weights and converted from base 2.
class Adjoints {
 public:
  [[gnu::flatten, gnu::noinline]] Adjoints(const Layout& model, const LaneSource& source, std::size_t count,
                                           const float* weights, int outcome)
      : model_(model), count_(count), outcome_(outcome) {
    const Chunk<Floats> chunk(model, source, count, outcome);
    for (std::size_t t = 0; t < count; ++t) {
      const Floats weight(weights != nullptr ? weights[t] : 1.0F);
      const LogSum<Floats> mixture = chunk.mixture(t);
      value += weight * chunk.log_density(t, mixture);
      for (std::size_t k = 0; k < model.types.size(); ++k) {
        const Floats made = chunk.responsibility(k, t, mixture);
        density_[k * count + t] = weight * made * kLn2;
        gate_[k * count + t] = weight * (made - chunk.gate_share(k, t)) * kLn2;
      }
    }
  }

  /// Adds type k's part of each period's derivative, through its gate logit, to out[t].
  [[gnu::flatten, gnu::noinline]] void add_gate(std::size_t k, const SlopeSource& source, Floats* out) const {
    const Floats* const factor = &gate_[k * count_];
    gate_logits(model_, k, source, count_,
                [=](std::size_t t, const Dual<Floats>& logit) { out[t] += factor[t] * logit.slope; });
  }

  /// The same through its density.
  [[gnu::noinline]] void add_density(std::size_t k, const SlopeSource& source, Floats* out) const {
    const Floats* const factor = &density_[k * count_];
    const Dual<Floats> sign(model_.types[k].direction * (2 * outcome_ - 1));
    const SerialTerms<Dual<Floats>> serial(model_, source, count_);
    type_laws(model_, k, source, serial, count_,
              [=](std::size_t t, const auto& law) { out[t] += factor[t] * law.log2_density(sign).slope; });
  }

  Floats value{0.0F};

 private:
  const Layout& model_;
  std::size_t count_;
  int outcome_;
  std::array<Floats, kChunkSlots> density_;
  std::array<Floats, kChunkSlots> gate_;
};

inline void gradient(const Layout& model, const Lanes* theta, Periods periods, const float* weights, int outcome,
                     double* value, Lanes* by_theta) {
  for (std::size_t lane = 0; lane < kLanes; ++lane) value[lane] = 0;
  for (std::size_t row = 0; row < model.rows(); ++row) by_theta[row] = {};
  const FastPeriod at_rest{};
  for_each_chunk(
      chunk_length(model), theta, periods, [&](const LaneSource& source, std::size_t first, std::size_t count) {
        const Adjoints adjoints(model, source, count, weights != nullptr ? weights + first : nullptr, outcome);
        accumulate(adjoints.value, 1, value + source.lane);
        std::array<Floats, kChunkPeriods> slopes;
        for (std::size_t t = 0; t < count; ++t) slopes[t] = Floats(0.0F);
        const auto collect = [&](std::size_t row) {
          Floats total(0.0F);
          for (std::size_t t = 0; t < count; ++t) total += std::exchange(slopes[t], Floats(0.0F));
          store(load(by_theta[row], source.lane) + total, by_theta[row], source.lane);
        };
        for (std::size_t k = 0; k < model.types.size(); ++k) {
          for (const std::size_t row : model.types[k].gate_rows) {
            adjoints.add_gate(k, {source, row, &at_rest, 0}, slopes.data());
            collect(row);
          }
          for (const std::size_t row : model.types[k].density_rows) {
            adjoints.add_density(k, {source, row, &at_rest, 0}, slopes.data());
            collect(row);
          }
        }
      });
}

inline void period_slopes(const Layout& model, const Lanes* theta, Periods periods, const FastPeriod* directions,
                          int outcome, Lanes* out) {
  for_each_chunk(chunk_length(model), theta, periods,
                 [&](const LaneSource& source, std::size_t first, std::size_t count) {
                   const Adjoints adjoints(model, source, count, nullptr, outcome);
                   const SlopeSource moving{source, kNoRow, directions + first, 1};
                   std::array<Floats, kChunkPeriods> slopes;
                   for (std::size_t t = 0; t < count; ++t) slopes[t] = Floats(0.0F);
                   for (std::size_t k = 0; k < model.types.size(); ++k) {
                     adjoints.add_gate(k, moving, slopes.data());
                     adjoints.add_density(k, moving, slopes.data());
                   }
                   for (std::size_t t = 0; t < count; ++t) store(slopes[t], out[first + t], source.lane);
                 });
}

}  // namespace
}  // namespace pmbip::detail
