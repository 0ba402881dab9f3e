// A model as the kernels read it: parts and parameters by number.
#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "paper/model/parts.hpp"
#include "pmbip/model.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kMaxTypes = 64;
inline constexpr std::size_t kMaxLatent = 256;
/// A row is a position in the parameter vector. Row k holds type k's omega.
inline constexpr std::size_t kNoRow = ~std::size_t{0};

struct PartLayout {
  PartLayout() { rows.fill(kNoRow); }

  std::size_t kind = 0;  ///< Position in its Family.
  /// Of its arguments, and from kMaxArguments on of each named covariate's coefficient.
  std::array<std::size_t, kMaxArguments + kMaxCovariates> rows;
  std::size_t terms = 0;  ///< The named covariates from this one on have no coefficient.
  FieldSet reads = 0;
};

/// What is known of a type's law for all periods, and saves work.
struct Traits {
  bool outcome_free = false;  ///< It has no drift.
  bool steady = false;        ///< Its own precision is constant, and so is part of Law::log2_peak.
};

struct TypeLayout {
  PartLayout drift, scale, noise, common_drift, gate;
  Traits traits;
  bool has_common_drift = false;
  /// The gate's logit is the same in all periods if these rows are 0. Without a list, it may always vary.
  std::optional<std::vector<std::size_t>> gate_slopes;
  double direction = 1;  ///< -1 if the drift points away from the outcome.
  std::size_t activation = kNoRow;
  std::vector<std::size_t> gate_rows;     ///< The free, smooth parameters in its gate logit.
  std::vector<std::size_t> density_rows;  ///< Those in its density.

  /// The drift comes first.
  [[nodiscard]] std::array<const PartLayout*, 4> law_parts() const { return {&drift, &scale, &noise, &common_drift}; }
};

/// Maps one latent coordinate z to a parameter: offset + slope * (Phi(z), or a truncated normal's quantile).
struct ScalarMap {
  Prior::Kind kind;
  std::size_t row;
  double lower, upper;
  double offset, slope;
  double below = 0, above = 0, mass = 1;  ///< The normal's mass under, over and between the bounds.
};

/// Chebyshev coefficients of z -> the log2-odds of a Dirichlet's stick, on [-kStickRange, kStickRange].
using StickMap = std::vector<double>;
inline constexpr double kStickRange = 7;

struct Layout {
  ModelSpec spec;
  std::vector<TypeLayout> types;
  std::size_t bounce = kNoRow, clustering = kNoRow, level = kNoRow;
  bool dynamic = false;  ///< Whether any of those three can differ from 0.
  bool has_common_drift = false;
  FieldSet reads = 0;          ///< The fields that can vary and that the density depends on.
  FieldSet signed_fields = 0;  ///< Those that change sign when YES and NO change places.
  /// Whether f_0 of a period is f_1 of the period with those signs changed, throughout the prior.
  bool symmetric = true;

  // By row.
  std::vector<std::string> names;
  std::vector<Prior> priors;
  std::vector<Argument> domains;  ///< The values that the formulas accept, orientation included.

  // By latent coordinate: the sticks, then the scalars.
  std::vector<std::string> latent_names;
  std::vector<StickMap> sticks;
  std::vector<ScalarMap> scalars;

  /// Of the samplers' space: the population factor's columns, or else the latent coordinates.
  std::size_t dimension = 0;

  [[nodiscard]] std::size_t rows() const { return names.size(); }
  [[nodiscard]] std::size_t latent() const { return latent_names.size(); }
};

/// Checks the description, names its parameters and numbers its parts.
Layout compile(ModelSpec spec);

/// Sets all that follows from what the parts read: the traits, the fields and the symmetry.
void find_dependence(Layout& layout);

}  // namespace pmbip::detail
