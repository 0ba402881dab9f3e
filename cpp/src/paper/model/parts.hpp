// Every drift, scale, base noise and gate logit, each written once for any number type.
//
// To add one, write its struct and name it in the list at the end. Its members are its arguments, in the
// order of `info`, which also says what it reads. Checks, Python, saved models, the simulator, gradients and every
// method follow from that.
#pragma once

#include <array>
#include <numbers>
#include <string_view>

#include "paper/model/fields.hpp"
#include "pmbip/history.hpp"
#include "simd/number.hpp"
#include "support/random.hpp"

namespace pmbip::detail {

/// Bounds this wide hold any real model, and keep every intermediate value within single precision.
inline constexpr double kLargest = 1e6;
inline constexpr double kSmallestScale = 1e-6;
inline constexpr std::size_t kMaxArguments = 3;

enum class Role : unsigned char {
  plain,
  magnitude,  ///< At least 0 unless the type is signed: the orientation constraint.
  turning,    ///< Can turn the drift's sign, so it is 0 unless the type is signed.
  threshold,  ///< A volume at which the formula steps. It has no gradient.
};

struct Argument {
  std::string_view symbol;
  double lowest = -kLargest;
  double highest = kLargest;
  Role role = Role::plain;
  bool optional = false;  ///< 0 if not given.
};

struct PartInfo {
  std::string_view kind;
  std::array<Argument, kMaxArguments> arguments{};
  FieldSet reads = 0;        ///< The covariates in its formula.
  std::string_view slope{};  ///< An argument that, at 0, makes the formula read none of them.

  [[nodiscard]] constexpr std::size_t arity() const {
    std::size_t count = 0;
    while (count < kMaxArguments && !arguments[count].symbol.empty()) ++count;
    return count;
  }
};

inline constexpr Argument kMu{.symbol = "mu", .role = Role::magnitude};
inline constexpr Argument kOptionalMu{.symbol = "mu", .role = Role::magnitude, .optional = true};
inline constexpr Argument kLambda{"lambda", 0};
inline constexpr Argument kTau{"tau", 0, kMaxVolume, Role::threshold};
inline constexpr Argument kTilt{"b", -100, 100, Role::magnitude};
inline constexpr Argument kTiltSlope{"c", -100, 100, Role::turning, /*optional=*/true};
inline constexpr Argument kSigma{"sigma", kSmallestScale};
inline constexpr Argument kKappa{"kappa", 0};
inline constexpr Argument kNu{"nu", 2.000001, 1e4};  // Proposition A.1 asks for nu > 2.
inline constexpr Argument kCut{"cut", 0, kMaxVolume, Role::threshold};
inline constexpr Argument kIntercept{.symbol = "intercept", .optional = true};
inline constexpr Argument kGamma{.symbol = "gamma", .optional = true};
inline constexpr Argument kActivation{"activation", 0, kMaxVolume, Role::threshold};
inline constexpr Argument kBounce{"rho", -0.99, 0.99};
inline constexpr Argument kClustering{"phi", -2, 2};
inline constexpr Argument kLevel{"eta", -2, 2};

// Drifts give the mean under outcome 1; outcome 0 has its negative.

/// What a drift sees of the rest of the model.
template <class T>
struct Setting {
  T precision;  ///< 1 / s^2 of the drift's own type.
  T bounce;
};

template <class T>
struct ZeroDrift {
  static constexpr PartInfo info{"zero"};
  T operator()(const Covariates<T>& /*at*/, const Setting<T>& /*setting*/) const { return T(0.0); }
};

template <class T>
struct ConstantDrift {
  static constexpr PartInfo info{"constant", {kMu}};
  T mu;
  T operator()(const Covariates<T>& /*at*/, const Setting<T>& /*setting*/) const { return mu; }
};

/// mu, as the intercept of a drift that is linear in named covariates.
template <class T>
struct LinearDrift {
  static constexpr PartInfo info{"linear", {kOptionalMu}};
  T mu;
  T operator()(const Covariates<T>& /*at*/, const Setting<T>& /*setting*/) const { return mu; }
};

/// mu (1 - exp(-lambda v))
template <class T>
struct SaturatingDrift {
  static constexpr PartInfo info{"saturating", {kMu, kLambda}, fields("volume")};
  T mu, lambda;
  T operator()(const Covariates<T>& at, const Setting<T>& /*setting*/) const {
    return mu - mu * exp_2(lambda * -kLog2E * at.volume);
  }
};

/// mu 1{v > tau}
template <class T>
struct ThresholdDrift {
  static constexpr PartInfo info{"threshold", {kMu, kTau}, fields("volume")};
  T mu, tau;
  T operator()(const Covariates<T>& at, const Setting<T>& /*setting*/) const {
    return if_above(at.volume, tau, mu, T(0.0));
  }
};

/// beta s^2 / (2 (1 + rho)), with beta = b + c log((1 + v) / 2). Under Gaussian noise a move's likelihood
/// ratio is then exp(beta * move), so beta = 1 is a calibrated market.
template <class T>
struct TiltDrift {
  static constexpr PartInfo info{"tilt", {kTilt, kTiltSlope}, fields("log_volume")};
  T b, c;
  T operator()(const Covariates<T>& at, const Setting<T>& setting) const {
    const T beta = b + c * (at.log_volume - kLn2);
    return beta / (setting.precision * (2.0 + 2.0 * setting.bounce));
  }
};

// Scales give the precision 1 / s^2.

template <class T>
struct ConstantScale {
  static constexpr PartInfo info{"constant", {kSigma}};
  T precision;
  explicit ConstantScale(const T& sigma) : precision(1.0 / (sigma * sigma)) {}
  T operator()(const Covariates<T>& /*at*/) const { return precision; }
};

/// sigma, as the scale at 0 of one whose logarithm is linear in named covariates.
template <class T>
struct LogLinearScale : ConstantScale<T> {
  static constexpr PartInfo info{"log_linear", {kSigma}};
  using ConstantScale<T>::ConstantScale;
};

/// s = sigma / sqrt(1 + kappa v)
template <class T>
struct ShrinkingScale {
  static constexpr PartInfo info{"shrinking", {kSigma, kKappa}, fields("volume")};
  T base, rate;
  ShrinkingScale(const T& sigma, const T& kappa) : base(1.0 / (sigma * sigma)), rate(base * kappa) {}
  T operator()(const Covariates<T>& at) const { return base + rate * at.volume; }
};

// Base noises are symmetric about 0. Their log2 density at e is log2_peak() + operator()(e^2).

template <class T>
struct GaussianNoise {
  static constexpr PartInfo info{"gaussian"};
  [[nodiscard]] T log2_peak() const { return T(-1.3257480647361594); }  // -log2(2 pi) / 2
  T operator()(const T& square) const { return square * (-0.5 * kLog2E); }
  double draw(Random& random) const { return random.normal(); }
};

template <class T>
struct StudentNoise {
  static constexpr PartInfo info{"student", {kNu}};
  T nu, inverse_nu, power;
  explicit StudentNoise(const T& degrees) : nu(degrees), inverse_nu(1.0 / nu), power(-0.5 * (nu + 1.0)) {}

  /// log2 of Gamma(x + 1/2) / (Gamma(x) sqrt(2 pi x)) at x = nu / 2: eight steps of the recurrence, then
  /// Stirling's series for the ratio, which is within 1e-12 from there on.
  [[nodiscard]] T log2_peak() const {
    const T half = nu * 0.5;
    T above = half;
    T below = half + 0.5;
    for (int step = 1; step < 8; ++step) {
      above = above * (half + 1.0 * step);
      below = below * (half + (step + 0.5));
    }
    const T y = half + 8.0;
    const T r = 1.0 / y;
    const T r2 = r * r;
    const T series = r * (-1.0 / 8 + r2 * (1.0 / 192 + r2 * (-1.0 / 640 + r2 * (17.0 / 14336 + r2 * (-31.0 / 18432)))));
    const T product = above / below;
    return 0.5 * log_2(product * product * y * inverse_nu * std::numbers::inv_pi) + series * kLog2E;
  }
  T operator()(const T& square) const { return power * log_2(1.0 + square * inverse_nu); }
  double draw(Random& random) const { return random.student_t(nu); }
};

// Gates give the logit a_k(v) of equation (1).

template <class T>
struct LinearGate {
  static constexpr PartInfo info{"linear", {kIntercept, kGamma}, fields("volume"), "gamma"};
  T intercept, gamma;
  T operator()(const Covariates<T>& at) const { return intercept + gamma * at.volume; }
};

template <class T>
struct LogVolumeGate {
  static constexpr PartInfo info{"log_volume", {kIntercept, kGamma}, fields("log_volume"), "gamma"};
  T intercept, gamma;
  T operator()(const Covariates<T>& at) const { return intercept + gamma * at.log_volume; }
};

template <class T>
struct ThresholdGate {
  static constexpr PartInfo info{"threshold", {kIntercept, kGamma, kCut}, fields("volume"), "gamma"};
  T intercept, gamma, cut;
  T operator()(const Covariates<T>& at) const { return if_above(at.volume, cut, intercept + gamma, intercept); }
};

template <template <class> class... Parts>
struct Family {
  static constexpr std::array<PartInfo, sizeof...(Parts)> infos{Parts<double>::info...};

  template <template <class> class Part>
  static consteval std::size_t position() {
    std::size_t kind = 0;
    while (infos.at(kind).kind != Part<double>::info.kind) ++kind;
    return kind;
  }
};

using Drifts = Family<ZeroDrift, ConstantDrift, LinearDrift, SaturatingDrift, ThresholdDrift, TiltDrift>;
using Scales = Family<ConstantScale, LogLinearScale, ShrinkingScale>;
using Noises = Family<GaussianNoise, StudentNoise>;
using Gates = Family<LinearGate, LogVolumeGate, ThresholdGate>;

}  // namespace pmbip::detail
