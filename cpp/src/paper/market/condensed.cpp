#include "paper/market/condensed.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>
#include <utility>

#include "paper/market/gauss_rule.hpp"
#include "paper/model/fields.hpp"
#include "support/linear_algebra.hpp"

namespace pmbip::detail {
namespace {

/// With more nodes than this share of the periods, the periods themselves are about as cheap.
constexpr double kLargestShare = 0.5;
/// There is no attempt unless the history holds this many cells' nodes.
constexpr std::size_t kLeastCells = 12;

/// A field that the model reads, and the nodes that a cell has along it.
struct Axis {
  std::size_t field;
  std::size_t order;
};

/// The density changes fastest with the move. The volume follows from its logarithm, which stands for both.
std::vector<Axis> axes_of(const Layout& model) {
  FieldSet reads = model.reads & ~only(kMoveField);
  if (has(reads, kVolumeField)) reads = (reads & ~only(kVolumeField)) | only(kLogVolumeField);
  std::vector<Axis> axes{{kMoveField, GaussRule::kMostNodes}};
  const std::size_t order = std::popcount(reads) <= 2 ? 3 : 2;
  for (std::size_t field = 0; field < kFields; ++field) {
    if (has(reads, field)) axes.push_back({field, order});
  }
  return axes;
}

std::size_t grid_size(std::span<const Axis> axes) {
  return std::transform_reduce(axes.begin(), axes.end(), std::size_t{1}, std::multiplies{},
                               [](const Axis& axis) { return axis.order; });
}

std::vector<double> values_of(Periods periods, std::size_t field) {
  std::vector<double> values(periods.size());
  std::ranges::transform(periods, values.begin(), [field](const FastPeriod& at) { return to_fields(at)[field]; });
  return values;
}

struct Cell {
  std::vector<FastPeriod> periods;
  std::vector<FastPeriod> nodes{};
  std::vector<float> weights{};
  VectorXd exact{};     ///< The log-likelihood of the periods at each test draw.
  VectorXd error{};     ///< That of the nodes, less `exact`.
  double variance = 0;  ///< Of `error`; 0 if no split can lower it.
};

/// Sets the nodes and their weights. The last axis varies slowest.
void interpolate(Cell& cell, std::span<const Axis> axes) {
  if (cell.periods.size() <= grid_size(axes)) {
    cell.nodes = cell.periods;
    cell.weights.assign(cell.nodes.size(), 1);
    return;
  }
  std::vector<GaussRule> rules;
  cell.nodes = {cell.periods.front()};
  for (const auto& [field, order] : axes) {
    const GaussRule& rule = rules.emplace_back(values_of(cell.periods, field), order);
    if (rule.size() == 1) continue;
    std::vector<FastPeriod> grid;
    for (std::size_t j = 0; j < rule.size(); ++j) {
      for (const FastPeriod& node : cell.nodes) {
        Fields<float> values = to_fields(node);
        values[field] = static_cast<float>(rule.node(j));
        if (field == kLogVolumeField)
          values[kVolumeField] = static_cast<float>(std::max(std::expm1(rule.node(j)), 0.0));
        grid.push_back(from_fields(values));
      }
    }
    cell.nodes = std::move(grid);
  }

  std::vector<double> sums(cell.nodes.size(), 0.0);
  std::vector<double> products(cell.nodes.size());
  for (const FastPeriod& period : cell.periods) {
    const Fields<float> values = to_fields(period);
    products[0] = 1;
    for (std::size_t a = 0, size = 1; a < axes.size(); size *= rules[a++].size()) {
      const GaussRule::Values basis = rules[a].basis(values[axes[a].field]);
      for (std::size_t j = rules[a].size(); j-- > 0;) {
        for (std::size_t i = 0; i < size; ++i) products[j * size + i] = basis[j] * products[i];
      }
    }
    std::ranges::transform(sums, products, sums.begin(), std::plus{});
  }
  cell.weights.assign(sums.begin(), sums.end());
}

SurrogateError summarise(const VectorXd& error) {
  return {error.mean(), std::sqrt((error.array() - error.mean()).square().mean())};
}

/// Roughly the splits that these cells still need. An error that lies in one of them, as at a threshold, needs fewer
/// than the same error spread over both, which is why the power is below that of the standard deviation.
double work_left(const std::array<Cell, 2>& halves) {
  return std::pow(halves[0].variance, 0.25) + std::pow(halves[1].variance, 0.25);
}

class Condensed final : public Surrogate {
 public:
  Condensed(const Layout& model, Periods periods, int outcome, std::vector<Axis> axes)
      : model_(model),
        periods_(periods),
        outcome_(outcome),
        axes_(std::move(axes)),
        cells_{{{periods.begin(), periods.end()}}} {
    interpolate(cells_.front(), axes_);
    gather_nodes();
  }

  [[nodiscard]] const Target* target() const override { return target_ ? &*target_ : nullptr; }

  SurrogateError refine(const Draws& theta, double tolerance, Team& team) override {
    const double nanoseconds = 4 * block_nanoseconds(periods_.size() / cells_.size());
    team.split(cells_.size(), nanoseconds, [&](std::size_t begin, std::size_t end) {
      for (Cell& cell : std::span(cells_).subspan(begin, end - begin)) {
        cell.exact = evaluate(theta, cell.periods);
        measure(cell, theta);
      }
    });
    const SurrogateError before = total_error();
    // The margin keeps chance differences between test draws from refining at every call.
    if (before.sd <= 1.5 * tolerance) return before;
    while (is_worthwhile() && !(total_error().sd <= tolerance)) {
      Cell& worst = *std::ranges::max_element(cells_, {}, &Cell::variance);
      if (!(worst.variance > 0)) break;
      std::array<Cell, 2> halves = best_split(worst, theta);
      worst = std::move(halves[0]);
      cells_.push_back(std::move(halves[1]));
      team.check();
    }
    gather_nodes();
    if (!is_worthwhile() || !(total_error().sd <= tolerance)) target_.reset();
    return before;
  }

 private:
  [[nodiscard]] VectorXd evaluate(const Draws& theta, Periods periods, const float* weights = nullptr) const {
    VectorXd values(theta.size());
    for (std::size_t block = 0; block < theta.blocks(); ++block) {
      kernels().weighted_log_likelihood(model_, theta.block(block), periods, weights, outcome_,
                                        block_of(values, block));
    }
    return values;
  }

  void measure(Cell& cell, const Draws& theta) const {
    cell.error = evaluate(theta, cell.nodes, cell.weights.data()) - cell.exact;
    const bool divisible = cell.nodes.size() > 1 && cell.nodes.size() < cell.periods.size();
    cell.variance = divisible ? std::pow(summarise(cell.error).sd, 2) : 0;
  }

  [[nodiscard]] SurrogateError total_error() const {
    VectorXd total = VectorXd::Zero(cells_.front().error.size());
    for (const Cell& cell : cells_) total += cell.error;
    return summarise(total);
  }

  /// At the mean of whichever axis leaves the least work.
  [[nodiscard]] std::array<Cell, 2> best_split(const Cell& cell, const Draws& theta) const {
    std::array<Cell, 2> best;
    for (const Axis& axis : axes_) {
      const std::vector<double> values = values_of(cell.periods, axis.field);
      const double mean = std::reduce(values.begin(), values.end()) / static_cast<double>(values.size());
      std::array<Cell, 2> halves;
      for (std::size_t t = 0; t < values.size(); ++t)
        halves[values[t] > mean ? 1 : 0].periods.push_back(cell.periods[t]);
      if (halves[0].periods.empty() || halves[1].periods.empty()) continue;
      halves[0].exact = evaluate(theta, halves[0].periods);
      halves[1].exact = cell.exact - halves[0].exact;
      for (Cell& half : halves) {
        interpolate(half, axes_);
        measure(half, theta);
      }
      if (best[0].periods.empty() || work_left(halves) < work_left(best)) best = std::move(halves);
    }
    return best;
  }

  [[nodiscard]] bool is_worthwhile() const {
    std::size_t nodes = 0;
    for (const Cell& cell : cells_) nodes += cell.nodes.size();
    return static_cast<double>(nodes) <= kLargestShare * static_cast<double>(periods_.size());
  }

  void gather_nodes() {
    nodes_.clear();
    weights_.clear();
    for (const Cell& cell : cells_) {
      nodes_.insert(nodes_.end(), cell.nodes.begin(), cell.nodes.end());
      weights_.insert(weights_.end(), cell.weights.begin(), cell.weights.end());
    }
    target_.emplace(model_, nodes_, weights_.data());
  }

  const Layout& model_;
  Periods periods_;
  int outcome_;
  std::vector<Axis> axes_;
  std::vector<Cell> cells_;
  std::vector<FastPeriod> nodes_;
  std::vector<float> weights_;
  std::optional<MarketTarget> target_;
};

}  // namespace

std::unique_ptr<Surrogate> condense(const Layout& model, Periods periods, int outcome) {
  std::vector<Axis> axes = axes_of(model);
  if (periods.size() < kLeastCells * std::max<std::size_t>(grid_size(axes), 24)) return nullptr;
  return std::make_unique<Condensed>(model, periods, outcome, std::move(axes));
}

}  // namespace pmbip::detail
