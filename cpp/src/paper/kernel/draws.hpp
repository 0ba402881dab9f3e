// Parameter draws, laid out so that SIMD lanes run over draws.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "simd/lanes.hpp"

namespace pmbip::detail {

/// The most coordinates that a point may have. The kernels keep one on the stack.
inline constexpr std::size_t kMaxDimension = 256;

/// Where a block starts among values that are stored one for each draw.
template <class Values>
auto* block_of(Values& values, std::size_t block) {
  return values.data() + block * kLanes;
}

/// A table of `rows` numbers for each draw, stored block by block. The count is rounded up to whole blocks.
class Draws {
 public:
  Draws() = default;
  Draws(std::size_t rows, std::size_t count) : rows_(rows) { resize(count); }

  void resize(std::size_t count) {
    blocks_ = blocks_for(count);
    lanes_.resize(rows_ * blocks_);
  }

  [[nodiscard]] std::size_t rows() const { return rows_; }
  [[nodiscard]] std::size_t blocks() const { return blocks_; }
  [[nodiscard]] std::size_t size() const { return blocks_ * kLanes; }
  /// The block's rows, one after another.
  Lanes* block(std::size_t index) { return lanes_.data() + index * rows_; }
  [[nodiscard]] const Lanes* block(std::size_t index) const { return lanes_.data() + index * rows_; }
  float& at(std::size_t row, std::size_t draw) { return block(draw / kLanes)[row][draw % kLanes]; }
  [[nodiscard]] float at(std::size_t row, std::size_t draw) const { return block(draw / kLanes)[row][draw % kLanes]; }

  void copy_draw(std::size_t to, const Draws& source, std::size_t from) {
    for (std::size_t row = 0; row < rows_; ++row) at(row, to) = source.at(row, from);
  }

 private:
  std::size_t rows_ = 0;
  std::size_t blocks_ = 0;
  std::vector<Lanes> lanes_;
};

/// Roughly what the likelihood of one block costs, for deciding on threads.
constexpr double block_nanoseconds(std::size_t observations) { return 300 + 12.0 * static_cast<double>(observations); }

}  // namespace pmbip::detail
