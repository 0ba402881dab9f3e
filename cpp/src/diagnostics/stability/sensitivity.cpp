// d log m_y is the posterior mean of d log f_y, so the draws that gave log BF also give its derivatives by each
// period's covariates.
#include <Eigen/Core>
#include <algorithm>
#include <cmath>

#include "diagnostics/ranges/support.hpp"
#include "diagnostics/stability/chain_rule.hpp"
#include "diagnostics/stability/edits.hpp"

namespace pmbip::detail {
namespace {

using Vector = Eigen::Array<float, kLanes, 1>;
using View = Eigen::Map<const Vector>;

/// Threads share runs of this many periods. Each sum stays within one run, so the threads change nothing.
constexpr std::size_t kRun = 128;
/// The half-width of the difference that finds a threshold's density, in its posterior standard deviations.
constexpr double kBandwidth = 0.15;

/// One outcome's draws on one run of periods. Each method adds its part of log BF, with the outcome's sign.
class Side {
 public:
  Side(const Layout& model, const WeightedParameters& draws, Periods periods, int outcome)
      : model_(model), draws_(draws), periods_(periods), outcome_(outcome), sign_(2 * outcome - 1) {}

  void add_slopes(std::size_t field, Fields<double>* out) {
    std::vector<FastPeriod> directions;
    for (const FastPeriod& period : periods_) {
      Fields<float> direction{};
      direction[field] = 1;
      if (field == kVolumeField) direction[kLogVolumeField] = 1 / (1 + period.volume);
      directions.push_back(from_fields(direction));
    }
    for (std::size_t block = 0; block < draws_.theta.blocks(); ++block) {
      kernels().period_slopes(model_, draws_.theta.block(block), periods_, directions.data(), outcome_, values_.data());
      for (std::size_t t = 0; t < periods_.size(); ++t) out[t][field] += sign_ * (weights(block) * value(t)).sum();
    }
  }

  /// A threshold with a prior has no slope in any one draw, but a higher volume switches it on in more of them.
  void add_crossings(std::size_t row, Fields<double>* out) {
    const Prior& prior = model_.priors[row];
    const double reach = kBandwidth * spread(row);
    std::vector<FastPeriod> inside;
    std::vector<double*> slopes;
    for (std::size_t t = 0; t < periods_.size() && reach > 0; ++t) {
      if (periods_[t].volume <= prior.lower || periods_[t].volume >= prior.upper) continue;
      inside.push_back(periods_[t]);
      slopes.push_back(&out[t][kVolumeField]);
    }
    std::vector<Lanes> theta(model_.rows());
    std::vector<Lanes> off(inside.size());
    for (std::size_t block = 0; block < draws_.theta.blocks() && !inside.empty(); ++block) {
      std::copy_n(draws_.theta.block(block), theta.size(), theta.begin());
      theta[row].fill(-1);
      kernels().log_densities(model_, theta.data(), inside, outcome_, values_.data());
      theta[row].fill(HUGE_VALF);
      kernels().log_densities(model_, theta.data(), inside, outcome_, off.data());
      for (std::size_t t = 0; t < inside.size(); ++t) {
        const double volume = inside[t].volume;
        const Interval window(std::max(volume - reach, prior.lower), std::min(volume + reach, prior.upper));
        for (std::size_t lane = 0; lane < kLanes; ++lane) {
          const float threshold = draws_.theta.block(block)[row][lane];
          if (!window.contains(threshold)) continue;
          // (f_on - f_off) / f, in which f is whichever of the two the draw has.
          const float jump = std::clamp(values_[t][lane] - off[t][lane], -kLargestJump, kLargestJump);
          const float gain = threshold < volume ? 1 - std::exp(-jump) : std::exp(jump) - 1;
          *slopes[t] += sign_ * draws_.weights[block * kLanes + lane] * gain / (window.upper - window.lower);
        }
      }
    }
  }

  /// m_y without period t, over m_y, is the posterior mean of 1 / f_y(t), times what the splice does to f_y(t + 1).
  /// `next` holds the period after each, as far as there is one, and `joined` the same after the splice.
  void add_influences(Periods next, Periods joined, Sensitivity* out) {
    std::vector<double> top(periods_.size(), -HUGE_VAL);
    std::vector<double> sum(periods_.size(), 0);
    std::array<Lanes, kRun> before;
    std::array<Lanes, kRun> after;
    for (std::size_t block = 0; block < draws_.theta.blocks(); ++block) {
      kernels().log_densities(model_, draws_.theta.block(block), periods_, outcome_, values_.data());
      kernels().log_densities(model_, draws_.theta.block(block), next, outcome_, before.data());
      kernels().log_densities(model_, draws_.theta.block(block), joined, outcome_, after.data());
      for (std::size_t t = 0; t < periods_.size(); ++t) {
        Vector log_ratio = -value(t);
        if (t < next.size()) log_ratio += View(after[t].data()) - View(before[t].data());
        const double highest = log_ratio.maxCoeff();
        if (highest > top[t]) sum[t] *= std::exp(std::exchange(top[t], highest) - highest);
        sum[t] += (weights(block) * (log_ratio - static_cast<float>(top[t])).max(-60.0F).exp()).sum();
      }
    }
    for (std::size_t t = 0; t < periods_.size(); ++t) out[t].influence -= sign_ * (top[t] + std::log(sum[t]));
  }

 private:
  static constexpr float kLargestJump = 20;

  [[nodiscard]] View weights(std::size_t block) const { return View(&draws_.weights[block * kLanes]); }
  [[nodiscard]] View value(std::size_t t) const { return View(values_[t].data()); }

  [[nodiscard]] double spread(std::size_t row) const {
    double mean = 0;
    double square = 0;
    for (std::size_t i = 0; i < draws_.weights.size(); ++i) {
      const double offset = draws_.theta.at(row, i) - draws_.theta.at(row, 0);
      mean += draws_.weights[i] * offset;
      square += draws_.weights[i] * offset * offset;
    }
    return std::sqrt(std::max(square - mean * mean, 0.0));
  }

  const Layout& model_;
  const WeightedParameters& draws_;
  Periods periods_;
  int outcome_;
  double sign_;
  std::array<Lanes, kRun> values_{};
};

}  // namespace

std::vector<Sensitivity> sensitivities(SampledPosterior& posterior, const History& history, const Prepared& prepared) {
  const Layout& model = posterior.model.layout();
  std::vector<Sensitivity> out;
  for (std::size_t t = 0; t < prepared.periods.size(); ++t) {
    const double move = prepared.periods[t].move;
    const double tilt = posterior.tilt.value_or(0);
    out.push_back({.bar = prepared.bar[t],
                   .move = move,
                   .volume = history.volume_at(prepared.bar[t]).value_or(0),
                   .by_move = tilt,
                   .influence = tilt * move});
  }
  if (posterior.tilt) return out;

  const std::vector<FastPeriod> periods = narrow(prepared.periods);
  std::vector<Fields<double>> slopes(periods.size(), Fields<double>{});
  const double nanoseconds = 20 * block_nanoseconds(kRun) * static_cast<double>(posterior.draws[0].theta.blocks());
  posterior.team.split((periods.size() + kRun - 1) / kRun, nanoseconds, [&](std::size_t begin, std::size_t end) {
    for (std::size_t first = begin * kRun; first < end * kRun; first += kRun) {
      const Periods run = Periods(periods).subspan(first, std::min(kRun, periods.size() - first));
      std::vector<FastPeriod> joined;
      for (std::size_t t = first; model.dynamic && t < std::min(first + kRun, periods.size() - 1); ++t) {
        joined.push_back(convert_period<float>(spliced(prepared.periods[t], prepared.periods[t + 1])));
      }
      for (const int y : {0, 1}) {
        Side side(model, posterior.draws[y], run, y);
        for (std::size_t field = 0; field < kBuiltIn.size(); ++field) {
          if (is_read(model, field)) side.add_slopes(field, &slopes[first]);
        }
        for (const std::size_t row : threshold_rows(model)) side.add_crossings(row, &slopes[first]);
        side.add_influences(Periods(periods).subspan(first + 1, joined.size()), joined, &out[first]);
      }
    }
  });
  chain_moves(model, history, prepared, slopes, out, posterior.team);
  chain_volumes(model, history, prepared, slopes, out);
  return out;
}

}  // namespace pmbip::detail
