// The density of a mixture proposal, and the sums that refit it.
#pragma once

#include <array>
#include <vector>

#include "paper/kernel/sampler_kernels.hpp"
#include "simd/interleaved.hpp"

namespace pmbip::detail {
namespace {

/// One vector from each of kGroup blocks. They share each matrix entry, and hide one another's latency.
using Group = Interleaved<Floats, kGroup>;
using GroupPoint = std::array<Group, kMaxDimension>;

/// `first` is the vector in the first block, and `stride` the floats from one block to the next.
inline Group load_group(const float* first, std::size_t stride) {
  Group group;
  Group::each([&](std::size_t g) { group.at[g] = Floats::load_unaligned(first + g * stride); });
  return group;
}

inline Group coordinate(const Lanes* points, std::size_t dimension, std::size_t row, std::size_t lane) {
  return load_group(&points[row][lane], dimension * kLanes);
}

inline void centre(const Component& component, const Lanes* points, std::size_t lane, GroupPoint& centred) {
  const std::size_t dimension = component.mean.size();
  for (std::size_t row = 0; row < dimension; ++row) {
    centred[row] = coordinate(points, dimension, row, lane) - Floats(component.mean[row]);
  }
}

/// log2 of the component's weighted density, on the scale of Component::log_peak.
inline Group log2_term(const Component& component, const Lanes* points, std::size_t lane) {
  const std::size_t dimension = component.mean.size();
  GroupPoint centred;
  centre(component, points, lane, centred);
  Group distance = 0.0;
  Group tails = 1.0;  // The product of 1 + w^2 / 4 over the Student-t(4) coordinates.
  const float* entry = component.whitener.data();
  for (std::size_t row = 0; row < dimension; ++row) {
    Group white = 0.0;
    for (std::size_t column = 0; column <= row; ++column) white = white + Floats(*entry++) * centred[column];
    if (component.heavy[row] != 0) {
      tails = tails * (1.0 + 0.25 * white * white);
    } else {
      distance = distance + white * white;
    }
  }
  const Group peak = component.log_peak * kLog2E;
  const double half = component.half_degrees;
  if (half > 0) return peak - (half + 0.5 * static_cast<double>(dimension)) * log_2(1.0 + distance * (0.5 / half));
  return peak - distance * (0.5 * kLog2E) - 2.5 * log_2(smaller(tails, Group(1e37)));
}

[[gnu::flatten]] inline void log_prior_ratio(std::span<const Component> mixture, const Lanes* points, float* out) {
  const std::size_t dimension = mixture[0].mean.size();
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    LogSum<Group> total{-1e30, 1.0};
    for (const Component& component : mixture) total.add(log2_term(component, points, lane));
    Group ratio = total.log2() * -kLn2;
    for (std::size_t row = 0; row < dimension; ++row) {
      const Group z = coordinate(points, dimension, row, lane);
      ratio = ratio - 0.5 * z * z;
    }
    Group::each([&](std::size_t g) { ratio.at[g].store_unaligned(out + g * kLanes + lane); });
  }
}

/// total += the sum of a * b over the group
inline void add_products(Floats& total, const Group& a, const Group& b) {
  Floats sum = total;
  Group::each([&](std::size_t g) { sum = xsimd::fma(a.at[g], b.at[g], sum); });
  total = sum;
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
      LogSum<Group> total{-1e30, 1.0};
      for (std::size_t c = 0; c < mixture.size(); ++c) total.add(terms[c] = log2_term(mixture[c], group, lane));
      const Group weight = load_group(weights + block * kLanes + lane, kLanes);
      for (std::size_t c = 0; c < mixture.size(); ++c) {
        Floats* const sum = &sums[c * stride];
        Floats* second = sum + 2 + dimension;
        const Group share = weight * total.share(larger(terms[c], total.top - 30.0));
        add_products(sum[0], share, 1.0);
        add_products(sum[1], share, share);
        centre(mixture[c], group, lane, centred);
        for (std::size_t row = 0; row < dimension; ++row) {
          add_products(sum[2 + row], share, centred[row]);
          const Group weighted = share * centred[row];
          for (std::size_t column = 0; column <= row; ++column) add_products(*second++, weighted, centred[column]);
        }
      }
    }
  }
  for (std::size_t i = 0; i < sums.size(); ++i) out[i] = xsimd::reduce_add(sums[i]);
}

}  // namespace
}  // namespace pmbip::detail
