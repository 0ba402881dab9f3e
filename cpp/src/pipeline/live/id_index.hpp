// From a market's id to its position. With many markets a lookup's cost is its cache misses, so this is one flat array
// with linear probing, at most half full.
#pragma once

#include <algorithm>
#include <array>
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
      const std::uint32_t hash = hash_of(ids[count_]);
      const std::size_t place = probe(ids, ids[count_], hash);
      require(slots_[place].position == kEmpty, "two markets are called '", ids[count_], "'");
      slots_[place] = {static_cast<std::uint32_t>(count_), hash};
    }
  }

  /// The position of each wanted id. The cache misses overlap, as each step is taken for a few ids before the next.
  void find(std::span<const std::string> ids, std::span<const std::string_view> wanted,
            std::span<std::optional<std::size_t>> found) const {
    constexpr std::size_t kAtOnce = 32;
    for (std::size_t first = 0, next = 0; first < wanted.size(); first += kAtOnce) {
      const auto some = wanted.subspan(first, std::min(kAtOnce, wanted.size() - first));
      // A feed often sends its markets in the same order each time, which spares the table.
      if (next + some.size() <= ids.size() && std::ranges::equal(some, ids.subspan(next, some.size()))) {
        for (std::size_t i = 0; i < some.size(); ++i) found[first + i] = next++;
        continue;
      }
      std::array<std::uint32_t, kAtOnce> hashes;
      const auto slot_of = [&](std::size_t i) { return &slots_[hashes[i] & (slots_.size() - 1)]; };
      std::ranges::transform(some, hashes.begin(), hash_of);
      for (std::size_t i = 0; i < some.size(); ++i) __builtin_prefetch(slot_of(i));
      for (std::size_t i = 0; i < some.size(); ++i) {
        if (slot_of(i)->position != kEmpty) __builtin_prefetch(&ids[slot_of(i)->position]);
      }
      for (std::size_t i = 0; i < some.size(); ++i) {
        const std::uint32_t position = slots_[probe(ids, some[i], hashes[i])].position;
        found[first + i] = position == kEmpty ? std::nullopt : std::optional<std::size_t>(position);
        next = position == kEmpty ? next : position + 1;
      }
    }
  }

  [[nodiscard]] std::optional<std::size_t> find(std::span<const std::string> ids, std::string_view id) const {
    std::optional<std::size_t> found;
    find(ids, {&id, 1}, {&found, 1});
    return found;
  }

 private:
  static constexpr std::uint32_t kEmpty = ~std::uint32_t{0};
  struct Slot {
    std::uint32_t position = kEmpty, hash = 0;
  };

  static std::uint32_t hash_of(std::string_view id) {
    return static_cast<std::uint32_t>(std::hash<std::string_view>{}(id));
  }

  /// The slot that holds the id, or the empty one that would.
  [[nodiscard]] std::size_t probe(std::span<const std::string> ids, std::string_view id, std::uint32_t hash) const {
    for (std::size_t place = hash;; ++place) {
      const Slot slot = slots_[place &= slots_.size() - 1];
      if (slot.position == kEmpty || (slot.hash == hash && ids[slot.position] == id)) return place;
    }
  }

  std::vector<Slot> slots_ = std::vector<Slot>(2);
  std::size_t count_ = 0;
};

}  // namespace pmbip::detail
