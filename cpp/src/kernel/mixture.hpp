// The density of a mixture proposal, and the sums that refit it.
#pragma once

#include <array>
#include <vector>

#include "kernel/kernels.hpp"
#include "kernel/simd.hpp"
#include "model/layout.hpp"

namespace pmbip::detail {
namespace {

/// One vector from each of kGroup blocks. They share each matrix entry, and hide one another's latency.
using Group = std::array<Floats, kGroup>;
using GroupPoint = std::array<Group, kMaxLatent>;

template <class Use>
void each_of_group(const Use& use) {
#pragma GCC unroll 4
  for (std::size_t g = 0; g < kGroup; ++g) use(g);
}

inline Group filled(float value) {
  Group group;
  each_of_group([&](std::size_t g) { group[g] = Floats(value); });
  return group;
}

inline void centre(const Component& component, const Lanes* points, std::size_t lane, GroupPoint& centred) {
  const std::size_t dimension = component.mean.size();
  for (std::size_t row = 0; row < dimension; ++row) {
    each_of_group(
        [&](std::size_t g) { centred[row][g] = load(points[g * dimension + row], lane) - component.mean[row]; });
  }
}

/// log2 of the component's weighted density, on the scale of Component::log_peak.
inline Group log2_term(const Component& component, const Lanes* points, std::size_t lane) {
  const std::size_t dimension = component.mean.size();
  GroupPoint centred;
  centre(component, points, lane, centred);
  Group distance = filled(0);
  const float* entry = component.whitener.data();
  Group tails = filled(1);
  for (std::size_t row = 0; row < dimension; ++row) {
    Group white = filled(0);
    for (std::size_t column = 0; column <= row; ++column, ++entry) {
      each_of_group([&](std::size_t g) { white[g] = xsimd::fma(Floats(*entry), centred[column][g], white[g]); });
    }
    if (component.heavy[row] != 0) {
      each_of_group([&](std::size_t g) { tails[g] *= 1.0F + 0.25F * white[g] * white[g]; });
    } else {
      each_of_group([&](std::size_t g) { distance[g] = xsimd::fma(white[g], white[g], distance[g]); });
    }
  }
  const Floats peak(component.log_peak * kLog2E);
  const auto half = static_cast<float>(component.half_degrees);
  each_of_group([&](std::size_t g) {
    distance[g] =
        half == 0 ? peak - distance[g] * (0.5 * kLog2E) - 2.5F * log_2(xsimd::min(tails[g], Floats(1e37F)))
                  : peak - (half + 0.5F * static_cast<float>(dimension)) * log_2(1.0F + distance[g] * (0.5F / half));
  });
  return distance;
}

[[gnu::flatten]] inline void log_prior_ratio(std::span<const Component> mixture, const Lanes* points, float* out) {
  const std::size_t dimension = mixture[0].mean.size();
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    std::array<LogSum<Floats>, kGroup> total;
    each_of_group([&](std::size_t g) { total[g] = {Floats(-1e30F), Floats(1.0F)}; });
    for (const Component& component : mixture) {
      const Group term = log2_term(component, points, lane);
      each_of_group([&](std::size_t g) { total[g].add(term[g]); });
    }
    each_of_group([&](std::size_t g) {
      Floats square(0.0F);
      for (std::size_t row = 0; row < dimension; ++row) {
        const Floats z = load(points[g * dimension + row], lane);
        square += z * z;
      }
      (-0.5F * square - total[g].log2() * kLn2).store_unaligned(out + g * kLanes + lane);
    });
  }
}

[[gnu::flatten]] inline void mixture_moments(std::span<const Component> mixture, const Lanes* points,
                                             const float* weights, std::size_t blocks, double* out) {
  const std::size_t dimension = mixture[0].mean.size();
  const std::size_t stride = 2 + dimension + dimension * (dimension + 1) / 2;
  std::vector<Floats> sums(mixture.size() * stride, Floats(0.0F));
  std::vector<Group> terms(mixture.size());
  GroupPoint centred;
  for (std::size_t block = 0; block < blocks; block += kGroup) {
    const Lanes* const group = points + block * dimension;
    for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
      std::array<LogSum<Floats>, kGroup> total;
      each_of_group([&](std::size_t g) { total[g] = {Floats(-1e30F), Floats(1.0F)}; });
      for (std::size_t c = 0; c < mixture.size(); ++c) {
        terms[c] = log2_term(mixture[c], group, lane);
        each_of_group([&](std::size_t g) { total[g].add(terms[c][g]); });
      }
      for (std::size_t c = 0; c < mixture.size(); ++c) {
        Floats* const sum = &sums[c * stride];
        Floats* second = sum + 2 + dimension;
        Group share;
        each_of_group([&](std::size_t g) {
          share[g] = total[g].share(xsimd::max(terms[c][g], total[g].top - 30.0F)) *
                     Floats::load_unaligned(weights + (block + g) * kLanes + lane);
          sum[0] += share[g];
          sum[1] += share[g] * share[g];
        });
        centre(mixture[c], group, lane, centred);
        for (std::size_t row = 0; row < dimension; ++row) {
          Group weighted;
          each_of_group([&](std::size_t g) { sum[2 + row] += weighted[g] = share[g] * centred[row][g]; });
          for (std::size_t column = 0; column <= row; ++column, ++second) {
            Floats moment = *second;
            each_of_group([&](std::size_t g) { moment = xsimd::fma(weighted[g], centred[column][g], moment); });
            *second = moment;
          }
        }
      }
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) out[i] = xsimd::reduce_add(sums[i]);
}

}  // namespace
}  // namespace pmbip::detail
