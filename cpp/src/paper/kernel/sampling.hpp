// Random and lattice points, proposals and weights.
#pragma once

#include <array>
#include <limits>

#include "paper/kernel/sampler_kernels.hpp"
#include "simd/simd.hpp"
#include "support/random.hpp"

namespace pmbip::detail {
namespace {

using Point = std::array<Floats, kMaxDimension>;

/// A uniform in (0, 1) from a word's top 24 bits.
inline Floats uniform(const Words& bits) {
  return xsimd::fma(xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(bits >> 8)), Floats(0x1p-24F), Floats(0x1p-25F));
}

/// The word as a signed fraction of 2^32. Its size is the probability of one tail, and its sign says which.
inline Floats signed_fraction(const Words& bits) {
  return xsimd::to_float(xsimd::bitwise_cast<std::int32_t>(bits | Words(1U))) * 0x1p-32F;
}

inline Floats normal(const Words& bits) {
  const Floats fraction = signed_fraction(bits);
  return xsimd::copysign(normal_tail_quantile(xsimd::abs(fraction)), fraction);
}

/// The same for Student-t(4), with relative error 2e-6.
inline Floats student_4(const Words& bits) {
  constexpr std::array kFit{1.86120695F,  -0.895173279F, 0.658069581F, -0.512190057F,
                            0.347842959F, -0.162015229F, 0.0355951726F};
  const Floats fraction = signed_fraction(bits);
  const Floats tail = xsimd::abs(fraction);
  const Floats s = xsimd::sqrt(4.0F * tail * (1.0F - tail));
  return xsimd::copysign(polynomial(s, kFit) * (1.0F - 2.0F * tail) / xsimd::sqrt(s), fraction);
}

/// A counter-based generator: two keyed rounds of MurmurHash3's finaliser.
inline Words random_words(std::uint64_t key, std::size_t row, std::size_t lane) {
  alignas(64) static constexpr std::array<std::uint32_t, kLanes> kCount{0, 1, 2,  3,  4,  5,  6,  7,
                                                                        8, 9, 10, 11, 12, 13, 14, 15};
  Words x = Words::load_aligned(&kCount[lane]) + static_cast<std::uint32_t>(row * kLanes);
  for (const std::uint64_t half : {key, key >> 32U}) {
    x ^= Words(static_cast<std::uint32_t>(half));
    x = (x ^ (x >> 16)) * 0x85EBCA6BU;
    x = (x ^ (x >> 13)) * 0xC2B2AE35U;
    x ^= x >> 16;
  }
  return x;
}

[[gnu::flatten]] inline void normals(std::uint64_t key, std::size_t rows, Lanes* out) {
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    for (std::size_t row = 0; row < rows; ++row) store(normal(random_words(key, row, lane)), out[row], lane);
  }
}

/// Row `row` of a packed lower triangle times a vector.
inline Floats row_product(const std::vector<float>& triangle, std::size_t row, const Point& vector) {
  const float* const entries = &triangle[row * (row + 1) / 2];
  Floats total(0.0F);
  for (std::size_t column = 0; column <= row; ++column)
    total = xsimd::fma(Floats(entries[column]), vector[column], total);
  return total;
}

/// An extensible Korobov lattice: point i has the coordinates radical_inverse(i) * a^j + shift_j (mod 1). The
/// multiplier comes from tools/search_lattice.py.
[[gnu::flatten]] inline void draw(const Component& component, std::uint64_t key, std::size_t index, Lanes* point) {
  constexpr std::uint32_t kMultiplier = 7235;
  alignas(64) static constexpr std::array<std::uint32_t, kLanes> kReversed{0, 8, 4, 12, 2, 10, 6, 14,
                                                                           1, 9, 5, 13, 3, 11, 7, 15};
  std::uint32_t block_bits = 0;
  for (std::uint32_t bit = 1U << 27U; index != 0; index >>= 1U, bit >>= 1U) block_bits |= (index & 1U) != 0 ? bit : 0;

  const std::size_t dimension = component.mean.size();
  Point white;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    const Words position = (Words::load_aligned(&kReversed[lane]) << 28) | Words(block_bits);
    std::uint32_t power = 1;
    std::size_t coordinate = 0;
    const auto next = [&] {
      power *= kMultiplier;
      return position * power + static_cast<std::uint32_t>(derive(key, coordinate++));
    };
    for (std::size_t row = 0; row < dimension; ++row) {
      white[row] = component.heavy[row] != 0 ? student_4(next()) : normal(next());
    }
    Floats stretch(1.0F);
    if (component.half_degrees > 0) {
      // chi^2_nu / nu is the mean of nu / 2 standard exponentials.
      Floats total(0.0F);
      for (int i = 0; i < component.half_degrees; ++i) total -= log_2(uniform(next()));
      stretch = xsimd::sqrt(Floats(component.half_degrees * kLog2E) / xsimd::max(total, Floats(1e-6F)));
    }
    for (std::size_t row = 0; row < dimension; ++row) {
      store(component.mean[row] + stretch * row_product(component.factor, row, white), point[row], lane);
    }
  }
}

[[gnu::flatten]] inline void propose(const Component& component, float share, float step, std::uint64_t key,
                                     const Lanes* point, Lanes* proposal, Lanes* threshold) {
  const std::size_t dimension = component.mean.size();
  const Floats keep = xsimd::sqrt(Floats(1 - step * step));
  Point centred;
  Point white;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    // Twice the log of (prior / component) at the point, less the same at the proposal.
    Floats balance(0.0F);
    for (std::size_t row = 0; row < dimension; ++row) {
      const Floats from = load(point[row], lane);
      centred[row] = from - component.mean[row];
      const Floats before = row_product(component.whitener, row, centred);
      const Words bits = random_words(key, row, lane);
      white[row] = xsimd::select(uniform(bits << 24) < share, keep * before + step * normal(bits), before);
      balance += before * before - white[row] * white[row] - from * from;
    }
    for (std::size_t row = 0; row < dimension; ++row) {
      const Floats to = component.mean[row] + row_product(component.factor, row, white);
      balance += to * to;
      store(to, proposal[row], lane);
    }
    store(0.5F * balance + log_2(uniform(random_words(key, dimension, lane))) * kLn2, *threshold, lane);
  }
}

[[gnu::flatten]] inline WeightSums weigh(const double* log_likelihood, const float* log_ratio, double beta,
                                         std::size_t count, float* weights) {
  alignas(64) std::array<double, kLanes> logs;
  const auto fill = [&](std::size_t first) {
    for (std::size_t i = 0; i < kLanes; ++i) logs[i] = beta * log_likelihood[first + i];
    if (log_ratio == nullptr) return;
    for (std::size_t i = 0; i < kLanes; ++i) logs[i] += log_ratio[first + i];
  };
  Doubles tops(std::numeric_limits<double>::lowest());
  for (std::size_t first = 0; first < count; first += kLanes) {
    fill(first);
    for (std::size_t i = 0; i < kLanes; i += Doubles::size) tops = xsimd::max(tops, Doubles::load_aligned(&logs[i]));
  }
  WeightSums sums{xsimd::reduce_max(tops), 0, 0};

  constexpr std::size_t kRun = 32 * kLanes;  // as many as single precision adds without loss that matters
  for (std::size_t start = 0; start < count; start += kRun) {
    Floats sum(0.0F);
    Floats square_sum(0.0F);
    for (std::size_t first = start; first < count && first < start + kRun; first += kLanes) {
      fill(first);
      Lanes relative;
      for (std::size_t i = 0; i < kLanes; ++i) relative[i] = static_cast<float>((logs[i] - sums.top) * kLog2E);
      for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
        const Floats log2_weight = load(relative, lane);
        const Floats weight =
            xsimd::select(log2_weight > -60.0F, exp_2(xsimd::max(log2_weight, Floats(-60.0F))), Floats(0.0F));
        weight.store_unaligned(weights + first + lane);
        sum += weight;
        square_sum += weight * weight;
      }
    }
    sums.sum += xsimd::reduce_add(sum);
    sums.square_sum += xsimd::reduce_add(square_sum);
  }
  return sums;
}

}  // namespace
}  // namespace pmbip::detail
