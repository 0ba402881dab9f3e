// From the samplers' standard normal space to parameters, and derivatives back again.
#pragma once

#include <array>

#include "paper/model/layout.hpp"
#include "simd/simd.hpp"

namespace pmbip::detail {
namespace {

static_assert(kMaxLatent <= kMaxDimension);
using LatentVector = std::array<Floats, kMaxLatent>;

inline void to_latent(const Layout& model, const Lanes* point, std::size_t lane, LatentVector& z) {
  const auto& population = model.spec.population;
  for (std::size_t i = 0; i < model.latent(); ++i) {
    if (!population) {
      z[i] = load(point[i], lane);
      continue;
    }
    z[i] = Floats(population->mean[i]);
    for (std::size_t j = 0; j < model.dimension; ++j) {
      z[i] += Floats(population->factor[i * model.dimension + j]) * load(point[j], lane);
    }
  }
}

/// The parameter at z, and its derivative. The compiler drops the derivative where it goes unused.
inline Dual<Floats> map_scalar(const ScalarMap& map, const Floats& z) {
  const Floats tail = normal_tail(z);
  const Floats below = xsimd::select(z > 0.0F, 1.0F - tail, tail);
  const Floats size = xsimd::min(xsimd::abs(z), Floats(kFarthest));
  const Floats log2_bell = size * size * static_cast<float>(-0.5 * kLog2E);
  Dual<Floats> value;
  if (map.kind == Prior::Kind::truncated_normal) {
    // Work in whichever tail is the smaller, where single precision still has digits.
    const Floats under = Floats(map.below) + Floats(map.mass) * below;
    const Floats over = Floats(map.above) + Floats(map.mass) * xsimd::select(z > 0.0F, tail, 1.0F - tail);
    const Floats quantile = normal_tail_quantile(xsimd::min(under, over));
    const Floats ratio = exp_2(log2_bell + quantile * quantile * static_cast<float>(0.5 * kLog2E));
    value = {xsimd::select(under < over, -quantile, quantile), Floats(map.mass) * ratio};
  } else {
    value = {below, exp_2(log2_bell + GaussianNoise<Floats>{}.log2_peak())};
  }
  value = map.offset + map.slope * value;
  if (map.kind == Prior::Kind::log_uniform) value = exp_2(value);
  return {xsimd::clip(value.value, Floats(map.lower), Floats(map.upper)), value.slope};
}

/// The odds against a stick's share, by Clenshaw's recurrence.
template <class T>
T stick_odds_against(const StickMap& map, const T& z) {
  const T twice = smaller(larger(z, T(-kStickRange)), T(kStickRange)) * (2 / kStickRange);
  T next(0.0);
  T after(0.0);
  for (std::size_t i = map.size() - 1; i > 0; --i) {
    const T current = twice * next + (map[i] - after);
    after = next;
    next = current;
  }
  const T log2_odds = 0.5 * twice * next + (map[0] - after);
  return exp_2(-smaller(larger(log2_odds, T(-100.0)), T(100.0)));
}

[[gnu::flatten]] inline void transform(const Layout& model, const Lanes* point, Lanes* theta) {
  LatentVector z;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    to_latent(model, point, lane, z);
    for (std::size_t row = 0; row < model.rows(); ++row) store(Floats(model.priors[row].lower), theta[row], lane);
    const std::size_t sticks = model.sticks.size();
    Floats rest(1.0F);
    for (std::size_t j = 0; j < sticks; ++j) {
      const Floats odds = stick_odds_against(model.sticks[j], z[j]);
      const Floats share = rest / (1.0F + odds);
      rest = share * odds;
      store(xsimd::max(share, Floats(1e-30F)), theta[j], lane);
    }
    if (sticks > 0) store(xsimd::max(rest, Floats(1e-30F)), theta[sticks], lane);
    for (std::size_t j = 0; j < model.scalars.size(); ++j) {
      store(map_scalar(model.scalars[j], z[sticks + j]).value, theta[model.scalars[j].row], lane);
    }
  }
}

[[gnu::flatten]] inline void pull_back(const Layout& model, const Lanes* point, const Lanes* by_theta,
                                       Lanes* by_point) {
  LatentVector z;
  LatentVector by_z;
  std::array<Floats, kMaxTypes> taken;
  for (std::size_t lane = 0; lane < kLanes; lane += kWidth) {
    to_latent(model, point, lane, z);
    const std::size_t sticks = model.sticks.size();
    // omega_j = rest_j * taken_j and rest_{j+1} = rest_j * (1 - taken_j): forward for rest, backward for its
    // adjoint.
    Floats rest(1.0F);
    for (std::size_t j = 0; j < sticks; ++j) {
      const Dual<Floats> odds = stick_odds_against(model.sticks[j], Dual<Floats>(z[j], Floats(1.0F)));
      const Dual<Floats> share = 1.0 / (1.0 + odds);
      taken[j] = share.value;
      by_z[j] = rest * share.slope;
      rest *= share.value * odds.value;
    }
    Floats by_rest = load(by_theta[sticks], lane);
    for (std::size_t j = sticks; j-- > 0;) {
      const Floats by_share = load(by_theta[j], lane);
      by_z[j] *= by_share - by_rest;
      by_rest = by_share * taken[j] + by_rest * (1.0F - taken[j]);
    }
    for (std::size_t j = 0; j < model.scalars.size(); ++j) {
      const ScalarMap& map = model.scalars[j];
      by_z[sticks + j] = load(by_theta[map.row], lane) * map_scalar(map, z[sticks + j]).slope;
    }

    const auto& population = model.spec.population;
    for (std::size_t j = 0; j < model.dimension; ++j) {
      Floats total = population ? Floats(0.0F) : by_z[j];
      for (std::size_t i = 0; population && i < model.latent(); ++i) {
        total += Floats(population->factor[i * model.dimension + j]) * by_z[i];
      }
      store(total, by_point[j], lane);
    }
  }
}

}  // namespace
}  // namespace pmbip::detail
