#include "paper/inference/columns.hpp"

#include <algorithm>

namespace pmbip::detail {

Draws to_draws(const MatrixXd& columns) {
  Draws draws(static_cast<std::size_t>(columns.rows()), static_cast<std::size_t>(columns.cols()));
  for (std::size_t draw = 0; draw < draws.size(); ++draw) {
    const Index column = std::min(static_cast<Index>(draw), columns.cols() - 1);
    for (Index row = 0; row < columns.rows(); ++row) draws.at(row, draw) = static_cast<float>(columns(row, column));
  }
  return draws;
}

MatrixXd to_columns(const Draws& draws, Index count) {
  MatrixXd columns(draws.rows(), count);
  for (Index column = 0; column < count; ++column) {
    for (Index row = 0; row < columns.rows(); ++row) columns(row, column) = draws.at(row, column);
  }
  return columns;
}

}  // namespace pmbip::detail
