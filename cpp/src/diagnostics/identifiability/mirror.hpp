// The outcome-nuisance symmetry of Proposition 4.1: a map Psi with f_1(theta) = f_0(Psi(theta)).
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "diagnostics/ranges/support.hpp"

namespace pmbip::detail {

/// Turns round the drift of each signed type, and swaps each other drifting type with a like one that opposes it.
class Mirror {
 public:
  /// Nothing, if some type has neither way.
  static std::optional<Mirror> of(const Layout& model);

  [[nodiscard]] std::vector<double> operator()(std::span<const double> theta) const;
  /// Whether the image has the same law under the other outcome in all these periods.
  [[nodiscard]] bool holds(const Layout& model, std::span<const double> theta, std::span<const Period> periods) const;
  /// Whether it maps the box into itself.
  [[nodiscard]] bool preserves(const Box& box) const;

 private:
  /// Psi(theta)[row] = sign * theta[from]
  struct Source {
    std::size_t from;
    double sign;
    friend bool operator==(const Source&, const Source&) = default;
  };

  std::vector<Source> sources_;
};

}  // namespace pmbip::detail
