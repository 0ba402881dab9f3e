// A model's law for one period's move: the filter's in closed form, and that of the types by draws.
#pragma once

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

namespace pmbip::detail {

/// The distribution function of a symmetric law of unit scale, tabulated in t = z / (1 + z).
class SymmetricLaw {
 public:
  /// From log2 of its density, up to a constant, as a function of z^2.
  template <class Log2Density>
  explicit SymmetricLaw(const Log2Density& log2_density) {
    for (std::size_t cell = kCells; cell-- > 0;) {
      const double rest = 1 - (static_cast<double>(cell) + 0.5) / kCells;
      const double z = (1 - rest) / rest;
      tail_[cell] = tail_[cell + 1] + std::exp2(log2_density(z * z)) / (rest * rest);
    }
    const double total = 2 * tail_[0];
    for (double& tail : tail_) tail /= total;
  }

  [[nodiscard]] double below(double z) const {
    const double place = kCells * (1 - 1 / (1 + std::abs(z)));
    const std::size_t cell = place < kCells - 1 ? static_cast<std::size_t>(place) : kCells - 1;
    const double tail = std::lerp(tail_[cell], tail_[cell + 1], place - static_cast<double>(cell));
    return z < 0 ? tail : 1 - tail;
  }

 private:
  static constexpr std::size_t kCells = 256;
  std::array<double, kCells + 1> tail_{};
};

struct FilterComponent {
  double weight, mean, scale;
  const SymmetricLaw* law;
};

/// The filter's law is symmetric in size, but leans in sign: its density has the factor 1 + lean tanh(e / 2).
struct FilterForecast {
  std::vector<FilterComponent> components;
  double lean = 0;  ///< 2 P(YES) - 1

  /// Without the lean, which leaves the law of the size as it is.
  [[nodiscard]] double below(double move) const {
    double total = 0;
    for (const FilterComponent& part : components)
      total += part.weight * part.law->below((move - part.mean) / part.scale);
    return total;
  }

  /// For a narrow interval, over which the lean is about level.
  [[nodiscard]] double between(double low, double high) const {
    double total = 0;
    for (const FilterComponent& part : components) {
      const double mass =
          part.law->below((high - part.mean) / part.scale) - part.law->below((low - part.mean) / part.scale);
      total += part.weight * mass * (1 + lean * std::tanh(0.5 * (0.5 * (low + high) - part.mean)));
    }
    return total;
  }
};

struct SampledForecast {
  std::vector<double> moves;
  double jitter = 0;  ///< Uniform in (0, 1). With it, one more draw from the same law has exactly a uniform `below`.

  [[nodiscard]] double below(double move) const {
    return (count_below(move) + jitter) / static_cast<double>(moves.size() + 1);
  }
  [[nodiscard]] double between(double low, double high) const {
    return (count_below(high) - count_below(low)) / static_cast<double>(moves.size());
  }
  [[nodiscard]] double count_below(double limit) const {
    return static_cast<double>(std::ranges::count_if(moves, [limit](double move) { return move < limit; }));
  }
};

}  // namespace pmbip::detail
