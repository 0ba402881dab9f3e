// For a model that reads the fair price: from the fair moves back to the prices, quotes and volumes that were given.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diagnostics/readings.hpp"
#include "kernel/draws.hpp"
#include "pmbip/stability.hpp"
#include "support/team.hpp"

namespace pmbip::detail {

/// Each market's sensitivities come in by its fair moves, and go out by its readings.
void chain_filter(const FairPriceFilter& filter, std::span<const Readings> markets,
                  std::span<std::vector<Sensitivity>> sensitivities, Team& team);

/// A market in lane 0, and in each later lane a copy with noise on its moves and volumes.
class NoisyCopies {
 public:
  static constexpr std::size_t kMost = kLanes - 1;

  /// Keeps a reference to the readings. Expects at most kMost copies.
  NoisyCopies(const FairPriceFilter& filter, const Readings& readings, const StabilityOptions& options,
              std::size_t copies, std::uint64_t key);

  /// By lane: the change in the last fair log-odds, and the sum of the sizes of the changes in the fair moves.
  [[nodiscard]] std::array<Lanes, 2> changes() const;
  [[nodiscard]] std::vector<Period> periods(const Model& model, const History& history, std::size_t lane) const;

 private:
  const Readings& readings_;
  std::vector<Lanes> volume_factors_;
  std::vector<Lanes> fair_;
};

/// What goes with the readings that are left out.
enum class LeftOut : unsigned char {
  moves,   ///< Later readings move back by their moves.
  prints,  ///< Later readings stay.
};

/// The periods of a history, with these as its readings, once those in the window are left out.
std::vector<Period> periods_without(const Model& model, const History& history, Readings readings, Window window,
                                    LeftOut what);

}  // namespace pmbip::detail
