#include "diagnostics/enclosure.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/density.hpp"
#include "model/dual.hpp"

namespace pmbip::detail {
namespace {

struct CellSource {
  using Number = Dual<Interval>;
  const Interval* parameters;
  std::size_t types;
  const Covariates<Number>* at;

  [[nodiscard]] Number parameter(std::size_t row) const { return {row < types ? 1.0 : parameters[row], 0.0}; }
  [[nodiscard]] Covariates<Number> period(std::size_t /*t*/) const { return *at; }
};

/// The ranges that a type's density reads and that can be halved. A threshold's range only says whether it is on.
std::vector<std::size_t> divisible(const Layout& model, std::size_t type, const Cell& cell) {
  std::vector<std::size_t> positions;
  for (std::size_t field = 0; field < kFields; ++field) {
    if (is_read(model, field)) positions.push_back(field);
  }
  for (const std::size_t row : model.types[type].density_rows) positions.push_back(kFields + row);
  std::erase_if(positions, [&](std::size_t i) { return cell.ranges[i].lower == cell.ranges[i].upper; });
  return positions;
}

std::array<Interval, 2> halves(const Interval& range) {
  const double middle = range.lower > 0 ? std::sqrt(range.lower * range.upper) : (range.lower + range.upper) / 2;
  return {Interval(range.lower, middle), Interval(middle, range.upper)};
}

}  // namespace

Cell::Cell(const Box& parameters, std::span<const Period> periods) {
  for (const double value : to_fields(periods.front())) ranges.emplace_back(value);
  ranges.insert(ranges.end(), parameters.begin(), parameters.end());
  include(periods);
}

void Cell::include(std::span<const Period> periods) {
  for (const Period& period : periods) {
    const Fields<double> values = to_fields(period);
    for (std::size_t i = 0; i < kFields; ++i) ranges[i] = hull(ranges[i], values[i]);
  }
  for (const std::size_t i : {kMoveField, kPreviousMoveField}) ranges[i] = hull(ranges[i], -ranges[i]);
}

bool Enclosure::can_be_active() const { return logit.upper > -kHuge / 4; }

Enclosure enclose(const Layout& model, std::size_t type, const Cell& cell, int outcome, std::size_t field) {
  using Number = CellSource::Number;
  Fields<Number> fields;
  for (std::size_t i = 0; i < kFields; ++i) fields[i] = {cell.ranges[i], i == field ? 1.0 : 0.0};
  fields[kLogVolumeField] = log_2(1.0 + fields[kVolumeField]) * kLn2;
  const Covariates<Number> at = from_fields(fields);
  const CellSource source{&cell.ranges[kFields], model.types.size(), &at};

  Enclosure found{};
  gate_logits(model, type, source, 1, [&](std::size_t /*t*/, const Number& logit) {
    found.logit = logit.value * kLn2;
    found.logit_slope = logit.slope * kLn2;
  });
  const double direction = model.types[type].direction;
  const SerialTerms<Number> serial(model, source, 1);
  type_laws(model, type, source, serial, 1, [&](std::size_t /*t*/, const auto& law) {
    const Number density = law.log2_density(Number(direction * (2 * outcome - 1)));
    found.log_density = density.value * kLn2;
    found.log_density_slope = density.slope * kLn2;
    found.drift = law.drift.value * direction;
    found.precision = law.precision.value;
  });
  return found;
}

std::vector<std::size_t> weighted_types(const Layout& model, const Box& box) {
  std::vector<std::size_t> types;
  for (std::size_t k = 0; k < model.types.size(); ++k) {
    if (box[k].upper > 0) types.push_back(k);
  }
  return types;
}

double refine(const Layout& model, std::span<const std::size_t> types, const Cell& cell, int halvings,
              const std::function<double(std::size_t, const Cell&)>& bound) {
  struct Piece {
    double bound;
    std::size_t type;
    Cell cell;
  };
  const auto bound_of = [&](std::size_t type, const Cell& part) {
    const double value = bound(type, part);
    return std::isnan(value) ? HUGE_VAL : value;
  };
  std::vector<Piece> pieces;
  for (const std::size_t type : types) pieces.push_back({bound_of(type, cell), type, cell});

  for (;;) {
    Piece& worst = *std::ranges::max_element(pieces, {}, &Piece::bound);
    const std::vector<std::size_t> positions = divisible(model, worst.type, worst.cell);
    if (halvings-- == 0 || positions.empty() || worst.bound == 0) {
      return worst.bound + std::abs(worst.bound) * (kRoundingMargin - 1);
    }
    std::size_t chosen = positions.front();
    std::array<double, 2> best{worst.bound, worst.bound};
    for (const std::size_t position : positions) {
      const Interval whole = worst.cell.ranges[position];
      std::array<double, 2> tried{};
      for (const std::size_t side : {0, 1}) {
        worst.cell.ranges[position] = halves(whole)[side];
        tried[side] = std::min(bound_of(worst.type, worst.cell), worst.bound);
      }
      worst.cell.ranges[position] = whole;
      if (tried[0] + tried[1] < best[0] + best[1]) std::tie(chosen, best) = std::pair(position, tried);
    }
    const auto [low, high] = halves(worst.cell.ranges[chosen]);
    Piece other{best[1], worst.type, worst.cell};
    other.cell.ranges[chosen] = high;
    worst.cell.ranges[chosen] = low;
    worst.bound = best[0];
    pieces.push_back(std::move(other));
  }
}

}  // namespace pmbip::detail
