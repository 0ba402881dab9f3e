#include "diagnostics/ranges/enclosure.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "paper/model/density.hpp"

namespace pmbip::detail {
namespace {

/// Halving ends once the bound is within this share of a value at one point, which no halving can go below.
constexpr double kSlack = 0.05;
/// Such a point is looked for whenever this many halvings have together gained less than that.
constexpr std::size_t kPatience = 4;
/// A cut that gains less than this share does not spare the others their trial.
constexpr double kLeastGain = 0.1;

struct CellSource {
  using Number = Dual<Interval>;
  const Interval* parameters;
  std::size_t types;
  const BasicPeriod<Number>* at;

  [[nodiscard]] Number parameter(std::size_t row) const { return {row < types ? 1.0 : parameters[row], 0.0}; }
  [[nodiscard]] const Covariates<Number>& period(std::size_t /*t*/) const { return *at; }
  [[nodiscard]] Number named(std::size_t /*t*/, std::size_t j) const { return at->named[j]; }
};

/// The cell's periods, moving along one field.
BasicPeriod<CellSource::Number> moving(const Cell& cell, std::size_t field) {
  Fields<CellSource::Number> fields;
  for (std::size_t i = 0; i < kFields; ++i) fields[i] = {cell.ranges[i], i == field ? 1.0 : 0.0};
  fields[kLogVolumeField] = log_2(1.0 + fields[kVolumeField]) * kLn2;
  return from_fields(fields);
}

std::array<Interval, 2> halves(const Interval& range) {
  const double middle = range.lower > 0 ? std::sqrt(range.lower * range.upper) : (range.lower + range.upper) / 2;
  return {Interval(range.lower, middle), Interval(middle, range.upper)};
}

/// One type on a part of the cell.
class Piece {
 public:
  Piece(const Layout& model, std::size_t type, Cell cell, const Bound& bound)
      : type_(type), cell_(std::move(cell)), bound_(measure(bound)) {
    // A threshold's range only says whether it is on, so it is not halved.
    for (std::size_t field = 0; field < kFields; ++field) {
      if (is_read(model, field)) cuts_.push_back({field});
    }
    for (const std::size_t row : model.types[type].density_rows) cuts_.push_back({kFields + row});
    std::erase_if(cuts_,
                  [&](const Cut& cut) { return cell_.ranges[cut.position].lower == cell_.ranges[cut.position].upper; });
  }

  [[nodiscard]] double bound() const { return bound_; }
  [[nodiscard]] bool is_divisible() const { return !cuts_.empty(); }

  /// The value at a corner, reached by closing each range on its worse end.
  [[nodiscard]] double at_corner(const Bound& bound) const {
    Piece corner = *this;
    for (const Cut& cut : cuts_) {
      Interval& range = corner.cell_.ranges[cut.position];
      const Interval whole = std::exchange(range, range.lower);
      const double at_lower = corner.measure(bound);
      range = whole.upper;
      corner.bound_ = std::max(at_lower, corner.measure(bound));
      if (corner.bound_ == at_lower) range = whole.lower;
    }
    return corner.bound_;
  }

  /// Keeps one half, and returns the other. Cuts are tried by their last gain, which as a rule only falls, until one
  /// beats what is left.
  Piece halve(const Bound& bound) {
    std::ranges::sort(cuts_, std::greater{}, &Cut::gain);
    const Cut* chosen = nullptr;
    std::array<double, 2> best{};
    for (Cut& cut : cuts_) {
      if (chosen != nullptr && chosen->gain >= std::max(cut.gain, kLeastGain)) break;
      const Interval whole = cell_.ranges[cut.position];
      std::array<double, 2> tried{};
      for (const std::size_t side : {0, 1}) {
        cell_.ranges[cut.position] = halves(whole)[side];
        tried[side] = std::min(measure(bound), bound_);
      }
      cell_.ranges[cut.position] = whole;
      cut.gain = std::isinf(bound_) ? 1 / (1 + std::abs(std::min(tried[0], tried[1])))
                                    : (2 * bound_ - tried[0] - tried[1]) / std::abs(bound_);
      if (chosen == nullptr || cut.gain > chosen->gain) std::tie(chosen, best) = std::pair(&cut, tried);
    }
    const auto [low, high] = halves(cell_.ranges[chosen->position]);
    Piece other = *this;
    std::tie(cell_.ranges[chosen->position], bound_) = std::pair(low, best[0]);
    std::tie(other.cell_.ranges[chosen->position], other.bound_) = std::pair(high, best[1]);
    return other;
  }

 private:
  struct Cut {
    std::size_t position;    ///< Among the cell's ranges.
    double gain = HUGE_VAL;  ///< The share by which it last lowered the halves' bounds, summed.
  };

  [[nodiscard]] double measure(const Bound& bound) const {
    const double value = bound(type_, cell_);
    return std::isnan(value) ? HUGE_VAL : value;
  }

  std::size_t type_;
  Cell cell_;
  double bound_;
  std::vector<Cut> cuts_;
};

}  // namespace

Cell::Cell(const Box& parameters, std::span<const Period> periods) {
  for (const double value : to_fields(periods.empty() ? quiet_period(0) : periods.front())) ranges.emplace_back(value);
  ranges.insert(ranges.end(), parameters.begin(), parameters.end());
  include(periods);
}

void Cell::include(std::span<const Period> periods) {
  for (const Period& period : periods) {
    const Fields<double> values = to_fields(period);
    for (std::size_t i = 0; i < kFields; ++i) ranges[i] = hull(ranges[i], values[i]);
  }
  for (std::size_t i = 0; i < kBuiltIn.size(); ++i) {
    if (kBuiltIn[i].is_signed) ranges[i] = hull(ranges[i], -ranges[i]);
  }
}

Dual<Interval> enclose_logit(const Layout& model, std::size_t type, const Cell& cell, std::size_t field) {
  const auto at = moving(cell, field);
  Dual<Interval> found(0.0);
  gate_logits(model, type, CellSource{&cell.ranges[kFields], model.types.size(), &at}, 1,
              [&](std::size_t /*t*/, const Dual<Interval>& logit) { found = logit * kLn2; });
  return found;
}

bool can_be_active(const Layout& model, std::size_t type, const Cell& cell) {
  return enclose_logit(model, type, cell).value.upper > -kHuge / 4;
}

Enclosure enclose(const Layout& model, std::size_t type, const Cell& cell, int outcome, std::size_t field) {
  using Number = CellSource::Number;
  const auto at = moving(cell, field);
  const CellSource source{&cell.ranges[kFields], model.types.size(), &at};
  Enclosure found{};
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

double refine(const Layout& model, std::span<const std::size_t> types, const Cell& cell, std::size_t halvings,
              const Bound& bound) {
  std::vector<Piece> pieces;
  for (const std::size_t type : types) pieces.emplace_back(model, type, cell, bound);
  double former = HUGE_VAL;
  for (std::size_t done = 0;; ++done) {
    Piece& worst = *std::ranges::max_element(pieces, {}, &Piece::bound);
    const double value = worst.bound();
    const double slack = kSlack * std::abs(value);
    const bool stalled = done % kPatience == 0 && std::exchange(former, value) - value < slack;
    if (done == halvings || value == 0 || !worst.is_divisible() ||
        (stalled && value - worst.at_corner(bound) < slack)) {
      return value + std::abs(value) * (kRoundingMargin - 1);
    }
    Piece other = worst.halve(bound);
    pieces.push_back(std::move(other));
  }
}

}  // namespace pmbip::detail
