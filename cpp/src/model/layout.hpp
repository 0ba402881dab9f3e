// A model as the kernels read it: parts and parameters by number.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "model/parts.hpp"
#include "pmbip/model.hpp"

namespace pmbip::detail {

inline constexpr std::size_t kMaxTypes = 64;
inline constexpr std::size_t kMaxLatent = 256;
/// A row is a position in the parameter vector. Row k holds type k's omega.
inline constexpr std::size_t kNoRow = ~std::size_t{0};

struct PartLayout {
  std::size_t kind = 0;  ///< Position in its Family.
  std::array<std::size_t, kMaxArguments> rows{kNoRow, kNoRow, kNoRow};
};

struct TypeLayout {
  PartLayout drift, scale, noise, gate;
  double direction = 1;  ///< -1 if the drift points away from the outcome.
  std::size_t activation = kNoRow;
  std::vector<std::size_t> gate_rows;     ///< The free, smooth parameters in its gate logit.
  std::vector<std::size_t> density_rows;  ///< Those in its density.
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

}  // namespace pmbip::detail
