// The mixture density (3) for any number type. Values, SIMD lanes and derivatives all run this code.
#pragma once

#include <array>
#include <cstddef>
#include <tuple>
#include <type_traits>

#include "paper/model/building.hpp"
#include "paper/model/parts.hpp"
#include "simd/number.hpp"

namespace pmbip::detail {

/// Stands for log2(0), and caps squared residuals, while staying finite under sums and differences.
inline constexpr double kHuge = 1e30;
/// The most periods in a chunk, and the most periods times types.
inline constexpr std::size_t kChunkPeriods = 64;
inline constexpr std::size_t kChunkSlots = 128;
/// Named covariates multiply a precision by at most 2 to this power, or divide it: a scale by about a million.
inline constexpr double kLargestLog2Factor = 40;

inline std::size_t chunk_length(const Layout& model) {
  return model.types.size() == 1 ? kChunkPeriods : kChunkSlots / model.types.size();
}

/// What the dynamics add to each period of a chunk, for all types alike.
template <class T>
struct SerialTerms {
  T bounce;
  std::array<T, kChunkPeriods> factor;       ///< Multiplies each type's precision.
  std::array<T, kChunkPeriods> log2_factor;  ///< Its logarithm.

  template <class Source>
  SerialTerms(const Layout& model, const Source& source, std::size_t count) : bounce(source.parameter(model.bounce)) {
    if (!model.dynamic) return;
    const T clustering = source.parameter(model.clustering) * (-2 * kLog2E);
    const T level = source.parameter(model.level) * (2 * kLog2E);
    for (std::size_t t = 0; t < count; ++t) {
      const Covariates<T> at = source.period(t);
      log2_factor[t] = clustering * at.log_volatility + level * at.log_level;
      factor[t] = exp_2(log2_factor[t]);
    }
  }
};

// The loops over periods are functions of their own: inlined into one large caller, they lose their registers. They
// copy their source and sink, which no store can then touch. (Passing those by value stalls on the caller's stores.)
template <class Gate, class Source, class Sink>
[[gnu::flatten, gnu::noinline]] void gate_loop(const TypeLayout& type, std::size_t k, const Source& given_source,
                                               std::size_t count, const Sink& given_sink) {
  const Source source = given_source;
  const Sink sink = given_sink;
  using T = typename Source::Number;
  const auto gate = build<Gate>(type.gate, source);
  const T omega = source.parameter(k);
  const T log2_omega = if_above(omega, T(0.0), log_2(larger(omega, T(1 / kHuge))), T(-kHuge));
  const bool gated = type.activation != kNoRow;
  const T activation = gated ? source.parameter(type.activation) : T(0.0);
  const bool has_terms = type.gate.terms > 0;
  for (std::size_t t = 0; t < count; ++t) {
    const Covariates<T> at = source.period(t);
    T logit = log2_omega + gate(at) * kLog2E;
    if (has_terms) logit = logit + linear_terms(type.gate, source, t) * kLog2E;
    sink(t, gated ? if_above(at.volume, activation, logit, T(-kHuge)) : logit);
  }
}

/// Calls sink(t, log2 of omega_k exp(a_k(v_t))): the numerator of the gate (1).
template <class Source, class Sink>
void gate_logits(const Layout& model, std::size_t k, const Source& source, std::size_t count, const Sink& sink) {
  with_kind<typename Source::Number>(Gates{}, model.types[k].gate.kind, [&]<class Gate>(std::type_identity<Gate>) {
    gate_loop<Gate>(model.types[k], k, source, count, sink);
  });
}

/// One type's law of one period's move (2). `Known` has the members of Traits.
template <class T, class Noise, class Known>
struct Law {
  Known traits;
  const Noise& noise;
  T move;           ///< The observed move, less the bounce and the common drift.
  T drift;          ///< The mean of `move` when sign = 1.
  T precision;      ///< 1 / s^2
  T own_precision;  ///< The same before the dynamics.
  T log2_peak;      ///< log2 of the density at the mean. Unless the law is steady, as if own_precision were 1.

  /// `sign` is the type's direction times 2y - 1.
  [[nodiscard]] T square(const T& sign) const {
    const T residual = traits.outcome_free ? move : move - sign * drift;
    return residual * residual * precision;
  }
  [[nodiscard]] T log2_density(const T& sign) const {
    const T peak = traits.steady ? log2_peak : log2_peak + 0.5 * log_2(own_precision);
    return peak + noise(smaller(square(sign), T(kHuge)));
  }
};

template <class Parts, class Source, class Sink>
[[gnu::flatten, gnu::noinline]] void law_loop(const Layout& model, const TypeLayout& type, const Source& given_source,
                                              const SerialTerms<typename Source::Number>& serial, std::size_t count,
                                              const Sink& given_sink) {
  const Source source = given_source;
  const Sink sink = given_sink;
  using T = typename Source::Number;
  const Parts parts(model, type, source);
  using PeriodLaw = Law<T, decltype(parts.noise), std::remove_const_t<decltype(parts.traits)>>;
  const bool dynamic = parts.dynamic;
  const T bounce = dynamic ? serial.bounce : T(0.0);
  T peak = parts.noise.log2_peak();
  if (parts.traits.steady) peak = peak + 0.5 * log_2(parts.scale(Covariates<T>{}));
  for (std::size_t t = 0; t < count; ++t) {
    const Covariates<T> at = source.period(t);
    T own_precision = parts.scale(at);
    if (Parts::kHasTerms && type.scale.terms > 0) {
      const T log2_factor = linear_terms(type.scale, source, t) * (-2 * kLog2E);
      const T factor = exp_2(larger(smaller(log2_factor, T(kLargestLog2Factor)), T(-kLargestLog2Factor)));
      own_precision = smaller(own_precision * factor, T(kHuge));
    }
    const T precision = dynamic ? smaller(own_precision * serial.factor[t], T(kHuge)) : own_precision;
    const Setting<T> setting{precision, bounce};
    T move = dynamic ? at.move + bounce * at.previous_move : at.move;
    T drift = parts.drift(at, setting);
    if constexpr (Parts::kHasTerms) {
      if (type.drift.terms > 0) drift = drift + linear_terms(type.drift, source, t);
      if (type.has_common_drift)
        move = move - (parts.common_drift(at, setting) + linear_terms(type.common_drift, source, t));
    }
    sink(t, PeriodLaw{parts.traits, parts.noise, move, drift, precision, own_precision,
                      dynamic ? peak + 0.5 * serial.log2_factor[t] : peak});
  }
}

/// Calls sink(t, law) with type k's Law in each period.
template <class Source, class Sink>
void type_laws(const Layout& model, std::size_t k, const Source& source,
               const SerialTerms<typename Source::Number>& serial, std::size_t count, const Sink& sink) {
  const TypeLayout& type = model.types[k];
  using T = typename Source::Number;
  const auto run_fixed = [&]<class Shape>(Shape /*shape*/) {
    if (!Shape::fits(model, type)) return false;
    law_loop<typename Shape::template Parts<T>>(model, type, source, serial, count, sink);
    return true;
  };
  if (std::apply([&](auto... shapes) { return (run_fixed(shapes) || ...); }, FixedShapes{})) return;
  with_kind<T>(Noises{}, type.noise.kind, [&]<class Noise>(std::type_identity<Noise>) {
    law_loop<AnyParts<T, Noise>>(model, type, source, serial, count, sink);
  });
}

/// A chunk of at most chunk_length() periods, in logarithms, so that no move is too extreme for it.
template <class T>
class Chunk {
 public:
  template <class Source>
  Chunk(const Layout& model, const Source& source, std::size_t count, int outcome)
      : types_(model.types.size()), count_(count), serial_(model, source, count) {
    for (std::size_t k = 0; k < types_; ++k) {
      T* const logit = &logit_[k * count];
      gate_logits(model, k, source, count, [logit](std::size_t t, const T& value) { logit[t] = value; });
    }
    for (std::size_t t = 0; t < count; ++t) gate_[t] = combine(logit_, t);
    set_outcome(model, source, outcome);
  }

  /// For the same model and source. The gate and the dynamics do not depend on the outcome, and are kept.
  template <class Source>
  void set_outcome(const Layout& model, const Source& source, int outcome) {
    for (std::size_t k = 0; k < types_; ++k) {
      const T sign(model.types[k].direction * (2 * outcome - 1));
      type_laws(model, k, source, serial_, count_, [this, sign, first = k * count_](std::size_t t, const auto& law) {
        // Less the largest logit first, or a large logit would swallow the density's digits.
        term_[first + t] = (logit_[first + t] - gate_[t].top) + law.log2_density(sign);
      });
    }
  }

  /// f_y(t) = 2^top * sum / normaliser(t)
  [[nodiscard]] LogSum<T> mixture(std::size_t t) const { return combine(term_, t); }
  [[nodiscard]] const T& normaliser(std::size_t t) const { return gate_[t].sum; }
  [[nodiscard]] T log_density(std::size_t t, const LogSum<T>& mixture) const {
    return (mixture.top + log_2(mixture.sum / normaliser(t))) * kLn2;
  }
  /// rho_k(v_t)
  [[nodiscard]] T gate_share(std::size_t k, std::size_t t) const { return gate_[t].share(logit_[k * count_ + t]); }
  /// The probability that type k made move t, given the move.
  [[nodiscard]] T responsibility(std::size_t k, std::size_t t, const LogSum<T>& mixture) const {
    return mixture.share(term_[k * count_ + t]);
  }

 private:
  using Slots = std::array<T, kChunkSlots>;

  [[nodiscard]] LogSum<T> combine(const Slots& slots, std::size_t t) const {
    LogSum<T> total{slots[t], T(1.0)};
    for (std::size_t k = 1; k < types_; ++k) total.add(slots[k * count_ + t]);
    return total;
  }

  std::size_t types_;
  std::size_t count_;
  SerialTerms<T> serial_;
  Slots logit_;
  Slots term_;
  std::array<LogSum<T>, kChunkPeriods> gate_;
};

/// The source of the double-precision path.
struct ExactSource {
  using Number = double;
  const double* theta;
  const Period* periods;

  [[nodiscard]] double parameter(std::size_t row) const { return theta[row]; }
  [[nodiscard]] const Covariates<double>& period(std::size_t t) const { return periods[t]; }
  [[nodiscard]] double named(std::size_t t, std::size_t j) const { return periods[t].named[j]; }
};

}  // namespace pmbip::detail
