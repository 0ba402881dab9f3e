#include "paper/market/gauss_rule.hpp"

#include <cmath>

#include "support/linear_algebra.hpp"

namespace pmbip::detail {

// Stieltjes's procedure gives the recurrence of the orthonormal polynomials, and the nodes are the eigenvalues of its
// Jacobi matrix (Golub and Welsch 1969).
GaussRule::GaussRule(std::vector<double> values, std::size_t order) {
  auto x = Eigen::ArrayXd::Map(values.data(), std::ssize(values));
  const double centre = x.mean();
  x -= centre;
  const double negligible = 1e-5 * std::sqrt(x.square().mean());
  Eigen::ArrayXd previous = Eigen::ArrayXd::Zero(x.size());
  Eigen::ArrayXd current = Eigen::ArrayXd::Ones(x.size());
  MatrixXd jacobi = MatrixXd::Zero(kMostNodes + 1, kMostNodes + 1);
  Index size = 0;
  for (double norm = 0; size < static_cast<Index>(order);) {
    const double diagonal = (x * current.square()).mean();
    previous = (x - diagonal) * current - norm * previous;
    norm = std::sqrt(previous.square().mean());
    jacobi(size, size) = diagonal;
    jacobi(size + 1, size) = jacobi(size, size + 1) = norm;
    size += 1;
    if (norm <= negligible) break;
    previous *= 1 / norm;
    previous.swap(current);
  }

  for (const double root : eigenvalues(jacobi.topLeftCorner(size, size))) nodes_[size_++] = centre + root;
  scales_.fill(1);
  const Values products_at_nodes = [&] {
    Values products{};
    for (std::size_t j = 0; j < size_; ++j) products[j] = basis(nodes_[j])[j];
    return products;
  }();
  for (std::size_t j = 0; j < size_; ++j) scales_[j] = 1 / products_at_nodes[j];
}

}  // namespace pmbip::detail
