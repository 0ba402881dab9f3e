// The one way in which markets are grouped by event.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <unordered_map>
#include <vector>

#include "pmbip/history.hpp"

namespace pmbip::detail {

/// Positions that share a code. Groups come in the order of their first members.
class Groups {
 public:
  Groups() = default;
  explicit Groups(std::span<const std::int64_t> codes) {
    for (std::size_t position = 0; position < codes.size(); ++position) add(codes[position], position);
  }

  void add(std::int64_t code, std::size_t position) {
    const auto [entry, is_new] = places_.try_emplace(code, groups_.size());
    if (is_new) groups_.emplace_back().reserve(kUsualSize);
    groups_[entry->second].push_back(position);
  }
  /// A contract with no kind belongs to no event.
  void add(const Contract& contract, std::size_t position) {
    if (contract.kind != EventKind::none) add(contract.event, position);
  }

  /// For a contract that was offered to `add`, or where none was.
  [[nodiscard]] bool holds(const Contract& contract) const { return size() > 0 && contract.kind != EventKind::none; }
  /// Empty for a code that no position has.
  [[nodiscard]] std::span<const std::size_t> with_code(std::int64_t code) const {
    const auto found = places_.find(code);
    return found == places_.end() ? std::span<const std::size_t>() : groups_[found->second];
  }
  [[nodiscard]] std::span<const std::size_t> operator[](std::size_t group) const { return groups_[group]; }
  [[nodiscard]] std::size_t size() const { return groups_.size(); }
  [[nodiscard]] auto begin() const { return groups_.begin(); }
  [[nodiscard]] auto end() const { return groups_.end(); }

 private:
  static constexpr std::size_t kUsualSize = 8;

  std::unordered_map<std::int64_t, std::size_t> places_;
  std::vector<std::vector<std::size_t>> groups_;
};

template <class Markets, class ContractOf>
Groups events_of(const Markets& markets, const ContractOf& contract_of) {
  Groups events;
  for (std::size_t position = 0; const auto& market : markets) events.add(std::invoke(contract_of, market), position++);
  return events;
}

}  // namespace pmbip::detail
