// From a type's layout to its parts, for any number type.
//
// A Source supplies the numbers: `Number`, `parameter(row)`, `period(t)` and `named(t, j)` for the model's covariates.
#pragma once

#include <cstddef>
#include <tuple>
#include <type_traits>
#include <utility>

#include "paper/model/layout.hpp"

namespace pmbip::detail {

/// Calls `use` with a std::type_identity of the family's part number `kind`, for the number type T.
template <class T, template <class> class... Parts, class Use>
void with_kind(Family<Parts...> /*family*/, std::size_t kind, const Use& use) {
  std::size_t position = 0;
  (void)((kind == position++ && (use(std::type_identity<Parts<T>>{}), true)) || ...);
}

template <class Part, class Source>
Part build(const PartLayout& layout, const Source& source) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return Part{source.parameter(layout.rows[I])...};
  }(std::make_index_sequence<Part::info.arity()>{});
}

/// Calls `use` with the part that `layout` names, built from the source's parameters.
template <class Parts, class Source, class Use>
void with_part(Parts family, const PartLayout& layout, const Source& source, const Use& use) {
  with_kind<typename Source::Number>(family, layout.kind,
                                     [&]<class Part>(std::type_identity<Part>) { use(build<Part>(layout, source)); });
}

/// Any part of a family. It branches on the kind at each call.
template <class T, class Parts>
class AnyPart;

template <class T, template <class> class... Parts>
class AnyPart<T, Family<Parts...>> {
 public:
  template <class Source>
  AnyPart(const PartLayout& layout, const Source& source)
      : kind_(layout.kind),
        parts_((layout.kind == Family<Parts...>::template position<Parts>() ? build<Parts<T>>(layout, source)
                                                                            : build<Parts<T>>(layout, Unused{}))...) {}

  template <class... Arguments>
  T operator()(const Arguments&... arguments) const {
    T value(0.0);
    with_kind<T>(Family<Parts...>{}, kind_,
                 [&]<class Part>(std::type_identity<Part>) { value = std::get<Part>(parts_)(arguments...); });
    return value;
  }

 private:
  /// The parameters of the other kinds.
  struct Unused {
    [[nodiscard]] T parameter(std::size_t /*row*/) const { return T(1.0); }
  };

  std::size_t kind_;
  std::tuple<Parts<T>...> parts_;
};

/// The sum of coefficient times value over the named covariates that the part reads.
template <class Source>
typename Source::Number linear_terms(const PartLayout& part, const Source& source, std::size_t t) {
  typename Source::Number sum(0.0);
  for (std::size_t j = 0; j < part.terms; ++j) {
    const std::size_t row = part.rows[kMaxArguments + j];
    if (row != kNoRow) sum = sum + source.parameter(row) * source.named(t, j);
  }
  return sum;
}

/// The parts of a type's law, fixed at compile time, so that its loop has no branch.
template <template <class> class Drift, template <class> class Scale, template <class> class Noise, bool Dynamic>
struct FixedShape {
  static bool fits(const Layout& model, const TypeLayout& type) {
    return type.drift.kind == Drifts::position<Drift>() && type.scale.kind == Scales::position<Scale>() &&
           type.noise.kind == Noises::position<Noise>() && model.dynamic == Dynamic &&
           type.drift.terms + type.scale.terms == 0 && !type.has_common_drift;
  }

  template <class T>
  struct Parts {
    struct Known {
      static constexpr bool outcome_free = std::is_same_v<Drift<T>, ZeroDrift<T>>;
      static constexpr bool steady = Scale<T>::info.reads == 0;
    };
    static constexpr Known traits{};
    static constexpr bool dynamic = Dynamic;
    static constexpr bool kHasTerms = false;
    Drift<T> drift;
    Scale<T> scale;
    Noise<T> noise;

    template <class Source>
    Parts(const Layout& /*model*/, const TypeLayout& type, const Source& source)
        : drift(build<Drift<T>>(type.drift, source)),
          scale(build<Scale<T>>(type.scale, source)),
          noise(build<Noise<T>>(type.noise, source)) {}
  };
};

/// The parts of any type with this noise, linear terms and a common drift included.
template <class T, class Noise>
struct AnyParts {
  static constexpr bool kHasTerms = true;
  Traits traits;
  bool dynamic;
  AnyPart<T, Drifts> drift, common_drift;
  AnyPart<T, Scales> scale;
  Noise noise;

  template <class Source>
  AnyParts(const Layout& model, const TypeLayout& type, const Source& source)
      : traits(type.traits),
        dynamic(model.dynamic),
        drift(type.drift, source),
        common_drift(type.common_drift, source),
        scale(type.scale, source),
        noise(build<Noise>(type.noise, source)) {}
};

/// The shapes that have a loop of their own: those of the ready-made models. Each adds to the time of a build.
using FixedShapes = std::tuple<FixedShape<TiltDrift, ConstantScale, GaussianNoise, true>,
                               FixedShape<SaturatingDrift, ShrinkingScale, GaussianNoise, false>,
                               FixedShape<ZeroDrift, ConstantScale, GaussianNoise, false>,
                               FixedShape<ThresholdDrift, ConstantScale, StudentNoise, false>>;

}  // namespace pmbip::detail
