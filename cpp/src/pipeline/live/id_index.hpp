// From a market's id to its position. With many markets a lookup's cost is its cache misses, so this is one flat array
// with linear probing, at most half full.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/check.hpp"

namespace pmbip::detail {

class IdIndex {
 public:
  /// Takes in the ids past those that it holds.
  void extend(std::span<const std::string> ids) {
    if (2 * ids.size() > slots_.size()) {
      slots_.assign(std::bit_ceil(2 * ids.size()), {});
      count_ = 0;
    }
    for (; count_ < ids.size(); ++count_) {
      const auto [place, hash] = probe(ids, ids[count_]);
      require(slots_[place].position == kEmpty, "two markets are called '", ids[count_], "'");
      slots_[place] = {static_cast<std::uint32_t>(count_), hash};
    }
  }

  [[nodiscard]] std::optional<std::size_t> find(std::span<const std::string> ids, std::string_view id) const {
    const std::uint32_t position = slots_[probe(ids, id).first].position;
    return position == kEmpty ? std::nullopt : std::optional<std::size_t>(position);
  }

 private:
  static constexpr std::uint32_t kEmpty = ~std::uint32_t{0};
  struct Slot {
    std::uint32_t position = kEmpty, hash = 0;
  };

  /// The slot that holds the id, or the empty one that would; and the id's hash.
  [[nodiscard]] std::pair<std::size_t, std::uint32_t> probe(std::span<const std::string> ids,
                                                            std::string_view id) const {
    const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>{}(id));
    for (std::size_t place = hash;; ++place) {
      const Slot slot = slots_[place &= slots_.size() - 1];
      if (slot.position == kEmpty || (slot.hash == hash && ids[slot.position] == id)) return {place, hash};
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(2);
  std::size_t count_ = 0;
};

}  // namespace pmbip::detail
