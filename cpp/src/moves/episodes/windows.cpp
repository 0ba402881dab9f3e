// Each window is measured against the market outside it, so that an episode does not raise its own yardstick.
// The arrays hold one value for each place at which a window of the current width can begin.
#include "moves/episodes/windows.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace pmbip::detail {
namespace {

using Eigen::ArrayXf;
using Eigen::Index;

/// In moves. No window takes more than half of a market.
constexpr std::array<Index, 15> kWidths{1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16, 20, 26, 34, 48};
constexpr Index kWidestNews = 6;
/// A jump has lasted if the mean price over this many later trades keeps it, and that over kLongHold nearly does.
constexpr Index kShortHold = 4;
constexpr Index kLongHold = 16;
constexpr double kFinestTick = 1e-4;
constexpr float kLeastUsualVolume = 1e-3F;  ///< Times the mean.
constexpr float kNoWindow = -1e9F;
/// A window is beyond a plain random walk if, by a rough bound, under this share of walks would have one like it.
constexpr double kPlainShare = 0.03;

/// Sums of a series over windows.
class Sums {
 public:
  explicit Sums(const ArrayXf& values) : running_(values.size() + 1) {
    running_[0] = 0;
    for (Index i = 0; i < values.size(); ++i) running_[i + 1] = running_[i] + values[i];
  }
  [[nodiscard]] Index size() const { return running_.size() - 1; }
  [[nodiscard]] double between(Index first, Index end) const { return running_[end] - running_[first]; }
  [[nodiscard]] auto inside(Index width) const {
    return (running_.tail(running_.size() - width) - running_.head(running_.size() - width)).cast<float>();
  }

 private:
  Eigen::ArrayXd running_;
};

/// What is usual for a positive series, from everything outside a window.
class Usual {
 public:
  Usual(const ScanConstants& constants, const ArrayXf& values)
      : constants_(constants), sums_(values), before_(values.size() + 1), after_(values.size() + 1) {
    const Index size = values.size();
    // Markets often open and close busily, and beyond its ends a series is taken to go on as it was there.
    before_[0] = values.head(kEdge).mean();
    after_[size] = values.tail(kEdge).mean();
    for (Index i = 0, j = size - 1; i < size; ++i, --j) {
      before_[i + 1] = constants_.memory * before_[i] + ((1 - constants_.memory) * values[i] + kTiny);
      after_[j] = constants_.memory * after_[j + 1] + ((1 - constants_.memory) * values[j] + kTiny);
    }
  }

  [[nodiscard]] const Sums& sums() const { return sums_; }

  /// A blend of the mean of all outside each window with the exponentially weighted means before and after it.
  /// As it looks both ways, a lasting change of pace is no episode.
  template <class Least>
  void around(Index width, const Least& least, Eigen::Ref<ArrayXf> out) const {
    const Index places = out.size();
    const auto total = static_cast<float>(sums_.between(0, sums_.size()));
    out = (total - sums_.inside(width)).max(0.0F) * (1 / static_cast<float>(places - 1)) + least;
    const auto near = 0.5F * (before_.head(places) + after_.tail(places)) + least + constants_.least_near * out;
    out = (near * (near * out).sqrt()).sqrt();
  }

 private:
  static constexpr Index kEdge = 3;
  static constexpr float kTiny = 1e-20F;  ///< Keeps a long lull from reaching subnormal numbers, which are slow.

  const ScanConstants& constants_;
  Sums sums_;
  ArrayXf before_, after_;
};

/// The mean level over the `count` trades up to each trade, or from it on; over fewer at the ends.
ArrayXf mean_level(const Sums& levels, Index count, bool onward) {
  ArrayXf means(levels.size());
  for (Index i = 0; i < means.size(); ++i) {
    const Index first = onward ? i : std::max<Index>(i + 1 - count, 0);
    const Index end = onward ? std::min(i + count, means.size()) : i + 1;
    means[i] = static_cast<float>(levels.between(first, end)) / static_cast<float>(end - first);
  }
  return means;
}

/// The one of a and b that is nearer to 0, or 0 if their signs differ.
template <class A, class B>
auto agreed(const A& a, const B& b) {
  return a.cwiseMin(b).cwiseMax(0.0F) + a.cwiseMax(b).cwiseMin(0.0F);
}

/// For each trade, the strongest window of one kind that begins with the move from it.
struct Strongest {
  ArrayXf strength;  ///< On a logarithmic scale. It is empty if the kind cannot occur.
  ArrayXf width, size;
};

class Scorer {
 public:
  Scorer(const ScanConstants& constants, const Trades& trades, const Exposure& exposure, double tick)
      : constants_(constants),
        level_(trades.level),
        has_volume_(trades.volume.size() > 0),
        least_variance_(least_variance(trades, tick)),
        volume_(has_volume_ ? ArrayXf(trades.volume / exposure.col(1)) : ArrayXf::Ones(trades.size())),
        squares_(constants, trades.moves().square() / exposure.col(0)),
        volumes_(constants, volume_),
        log_volumes_((volume_ + constants_.least_volume * volume_.mean()).log()),
        exposures_(exposure.col(0)),
        levels_(level_),
        paths_(trades.moves().abs()),
        plain_squares_(trades.moves().square() + least_variance_.tail(trades.size())),
        before_(mean_level(levels_, kShortHold, false)),
        soon_after_(mean_level(levels_, kShortHold, true)),
        long_after_(mean_level(levels_, kLongHold, true)),
        variance_(trades.size()),
        per_exposure_(trades.size()),
        heaviness_(ArrayXf::Zero(trades.size())),
        size_(ArrayXf::Zero(trades.size())),
        strength_(trades.size()) {}

  void set_width(Index width) {
    width_ = width;
    places_ = level_.size() - width;
    moves_ = static_cast<float>(width);
    squares_.around(width, least_variance_.head(places_), variance_.head(places_));
    per_exposure_.head(places_) = moves_ / exposures_.inside(width);
    if (!has_volume_) return;
    // The geometric mean makes volume count as heavy only if it is so throughout, and not for one large trade.
    auto heaviness = heaviness_.head(places_);
    volumes_.around(width, kLeastUsualVolume, heaviness);
    heaviness = (log_volumes_.inside(width) * (1 / moves_) - heaviness.log() + constants_.skew) *
                std::pow(moves_, constants_.heavy_by_width);
  }

  /// The size is the height of the triangle with the same area between the price and the line that joins its ends.
  /// It is scaled by its directness: twice that height, over the distance that the price travelled.
  void round_trips(Strongest& best) {
    const auto first = level_.head(places_);
    const auto last = level_.tail(places_);
    size() =
        (levels_.inside(width_).head(places_) * (2 / moves_) + (last - first) * (1 / moves_) - first - last).abs() -
        constants_.unreturned * (last - first).abs();
    size() = size().max(0.0F).square() / paths_.inside(width_).cwiseMax(2 * size()).max(1e-9F) * 2;
    strength() = log_ratio() +
                 constants_.trip_by_volume * (heaviness_.head(places_) - constants_.trip_heaviness).max(0.0F) -
                 (constants_.trip_by_width * std::log(moves_) + constants_.trip_by_brevity / moves_);
    keep(best, 0, places_);
  }

  void churn(Strongest& best) {
    strength() =
        (squares_.sums().inside(width_) * (1 / moves_) + least_variance_.head(places_)) / variance_.head(places_);
    strength() = heaviness_.head(places_) -
                 constants_.volume_by_moves * std::pow(moves_, constants_.heavy_by_width) * strength().max(1.0F).log() -
                 constants_.churn_by_change * (level_.tail(places_) - level_.head(places_)).abs();
    keep(best, 0, places_);
  }

  /// One that leaves the first price, or has too few trades after it, may as well be a stray print, and is only a jump.
  void news(Strongest& best, Strongest& at_ends) {
    size() = agreed(soon_after_.tail(places_) - before_.head(places_),
                    constants_.long_hold_slack * (long_after_.tail(places_) - before_.head(places_)));
    size() = agreed(level_.tail(places_) - level_.head(places_), size()).abs();
    strength() = log_ratio() + constants_.news_by_volume * heaviness_.head(places_) -
                 constants_.news_by_width * std::log(moves_);
    const Index confirmed = places_ - (kShortHold - 1);
    keep(at_ends, 0, 1);
    keep(best, 1, confirmed);
    keep(at_ends, confirmed, places_);
  }

  /// At a width of 2: the move to the print, and the move back.
  void stray_prints(Strongest& best) {
    const auto first = level_.head(places_);
    const auto last = level_.tail(places_);
    size() = ((level_.segment(1, places_) - 0.5F * (first + last)).abs() - constants_.unreturned * (last - first).abs())
                 .max(0.0F);
    strength() = log_ratio() - constants_.stray_by_volume * heaviness_.head(places_).max(0.0F);
    keep(best, 0, places_);
  }

  /// The first moves of the windows that are as strong as `least` or beyond a plain random walk, strongest first.
  ///
  /// In a walk of one pace, a window's size is Gaussian, with the variance of one move times the width, or a third of
  /// that for the height of a round trip. Over the other moves' sum of squares, its square exceeds x with a probability
  /// of about (1 + x)^(-moves / 2), which is the tail of Student's t.
  [[nodiscard]] std::vector<Index> standing_out(const Strongest& best, EpisodeKind kind, double least) const {
    const auto moves = static_cast<double>(plain_squares_.size());
    const double total = plain_squares_.between(0, plain_squares_.size());
    const double ratio = (std::pow(moves / kPlainShare, 2 / (moves - 2)) - 1) / (returns(kind) ? 3 : 1);
    std::vector<Index> found;
    for (Index i = 0; i < best.strength.size(); ++i) {
      const double others = total - plain_squares_.between(i, i + static_cast<Index>(best.width[i]));
      const bool is_large = kind != EpisodeKind::kChurn && best.size[i] * best.size[i] > ratio * best.width[i] * others;
      if (best.width[i] > 0 && (is_large || best.strength[i] >= least)) found.push_back(i);
    }
    std::ranges::stable_sort(found, std::greater{}, [&](Index i) { return best.strength[i]; });
    return found;
  }

 private:
  /// At each trade. A level moves 1 / sqrt(p (1 - p)) times as far as the price, so a tick is larger near 0 and 1.
  [[nodiscard]] ArrayXf least_variance(const Trades& trades, double venue_tick) const {
    const auto tick = static_cast<float>(std::min(std::max(venue_tick, kFinestTick), trades.smallest_move));
    return (constants_.least_scale * tick) * (constants_.least_scale * tick) /
           (0.25F * trades.level.cos().square() + tick);
  }

  Eigen::VectorBlock<ArrayXf> size() { return size_.head(places_); }
  Eigen::VectorBlock<ArrayXf> strength() { return strength_.head(places_); }

  /// The logarithm of the size over the usual move.
  Eigen::VectorBlock<ArrayXf> log_ratio() {
    strength() = size().square() * per_exposure_.head(places_) + 1e-6F * least_variance_.head(places_);
    strength() = 0.5F * (strength() / variance_.head(places_)).log();
    return strength();
  }

  void keep(Strongest& best, Index first, Index end) const {
    const Index all = strength_.size();
    if (best.strength.size() == 0) best = {ArrayXf::Constant(all, kNoWindow), ArrayXf::Zero(all), ArrayXf::Zero(all)};
    const float width = moves_;
    for (Index i = first; i < end; ++i) {
      const float is_stronger = strength_[i] > best.strength[i] ? 1 : 0;  // Arithmetic, so that the loop is vectorised.
      best.width[i] += is_stronger * (width - best.width[i]);
      best.size[i] += is_stronger * (size_[i] - best.size[i]);
      best.strength[i] = std::max(strength_[i], best.strength[i]);
    }
  }

  const ScanConstants& constants_;
  const ArrayXf& level_;
  bool has_volume_;
  ArrayXf least_variance_;
  ArrayXf volume_;
  Usual squares_, volumes_;
  Sums log_volumes_, exposures_, levels_, paths_, plain_squares_;
  ArrayXf before_, soon_after_, long_after_;
  ArrayXf variance_, per_exposure_, heaviness_, size_, strength_;
  Index width_ = 0, places_ = 0;
  float moves_ = 0;  ///< The width.
};

}  // namespace

std::vector<Window> windows_of(const ScanConstants& constants, const Trades& trades, const Exposure& exposure,
                               double tick, double level) {
  std::array<Strongest, kEpisodeKinds> best;
  auto& [round_trips, churn, news, stray_prints, jumps] = best;
  Scorer scorer(constants, trades, exposure, tick);
  for (const Index width : kWidths) {
    if (2 * width > trades.size()) break;
    scorer.set_width(width);
    if (width >= 2) scorer.round_trips(round_trips);
    if (width >= 2 && trades.volume.size() > 0) scorer.churn(churn);
    if (width <= kWidestNews) scorer.news(news, jumps);
    if (width == 2) scorer.stray_prints(stray_prints);
  }

  std::vector<Window> windows;
  const double length = std::log(static_cast<double>(trades.size()) / 100);
  for (std::size_t kind = 0; kind < kEpisodeKinds; ++kind) {
    const ArrayXf& strength = best[kind].strength;
    if (strength.size() == 0) continue;
    const auto [at_100_trades, by_length, scale] = constants.references[kind];
    const double location = at_100_trades + by_length * length + scale * std::log(-std::log(0.95));
    const std::vector<Index> firsts = level < 1 ? scorer.standing_out(best[kind], static_cast<EpisodeKind>(kind),
                                                                      location - scale * std::log(-std::log1p(-level)))
                                                : std::vector{std::ranges::max_element(strength) - strength.begin()};
    Eigen::ArrayX<bool> taken = Eigen::ArrayX<bool>::Zero(strength.size());
    for (const Index first : firsts) {
      const auto width = static_cast<Index>(best[kind].width[first]);
      if (taken.segment(first, width).any()) continue;
      taken.segment(first, width) = true;
      windows.push_back(
          {static_cast<EpisodeKind>(kind), first, width, (strength[first] - location) / (scale * std::numbers::ln10)});
    }
  }
  return windows;
}

}  // namespace pmbip::detail
