// Gaussian quadrature for the empirical law of some values.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

namespace pmbip::detail {

class GaussRule {
 public:
  static constexpr std::size_t kMostNodes = 8;
  using Values = std::array<double, kMostNodes>;

  /// It has fewer than `order` nodes if there are fewer distinct values, and those are then its nodes.
  GaussRule(std::vector<double> values, std::size_t order);

  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] double node(std::size_t j) const { return nodes_[j]; }
  /// The Lagrange polynomials of the nodes at x. A function's interpolant is their sum times its values at the nodes.
  [[nodiscard]] Values basis(double x) const {
    Values basis = scales_;
    double before = 1;
    double after = 1;
    for (std::size_t j = 0, k = size_ - 1; j < size_; ++j, --k) {
      basis[j] *= before;
      basis[k] *= after;
      before *= x - nodes_[j];
      after *= x - nodes_[k];
    }
    return basis;
  }

 private:
  std::size_t size_ = 0;
  Values nodes_{};
  Values scales_{};
};

}  // namespace pmbip::detail
