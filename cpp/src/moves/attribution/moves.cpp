// The parts of each move, by a two-filter smoother (Fraser and Potter 1969). The fair-price filter runs forward. What
// later readings say of the state runs backward as one Gaussian, and meets each of a reading's kinds in turn, so that
// hindsight can change the kind as well as the amounts.
#include <Eigen/LU>
#include <cmath>

#include "data/trades.hpp"
#include "fair/steps.hpp"
#include "pmbip/attribution.hpp"

namespace pmbip {

using namespace detail;
using Eigen::Index;
namespace {

constexpr double kLeastMove = 1e-5;  ///< In log-odds. Readings are held in single precision.
constexpr double kLeastVariance = 1e-12;
constexpr double kNanosecondsABar = 1000;

using Vector = Eigen::Vector<double, kComponents>;
using Matrix = Eigen::Matrix<double, kComponents, kComponents>;
/// What a reading adds to each component, and last to its own print.
using Parts = Eigen::Vector<double, kComponents + 1>;

/// What the backward pass needs of one step.
struct Step {
  std::size_t bar;
  double origin, last, reading;
  Vector persistence, predicted;
  Matrix covariance;  ///< Of the state, before the reading adds to it.
  ByKind<double> probability;
  ByKind<Parts> added;  ///< Variances.

  explicit Step(const TracedStep& traced)
      : bar(traced.bar),
        origin(traced.before.origin),
        last(traced.before.reading),
        reading(traced.after.reading),
        persistence(traced.forecast.persistence.data()),
        predicted(traced.forecast.faded.mean.data()),
        covariance(Matrix::NullaryExpr([&](Index i, Index j) { return traced.forecast.faded.covariance(i, j); })),
        probability(traced.update.probability) {
    for (std::size_t k = 0; k < kKinds; ++k)
      added[k] << Vector(traced.forecast.added[k].data()), traced.forecast.noise[k];
  }
};

/// The likelihood of the readings after a step, as a function of its state s: exp(shift's - s' precision s / 2).
struct Later {
  Matrix precision = Matrix::Zero();
  Vector shift = Vector::Zero();

  /// Takes in the step's own reading, and goes back to the state before it.
  void step_back(const Step& step, const Parts& added) {
    const double per_noise = 1 / std::max(added[kComponents], kLeastVariance);
    precision.array() += per_noise;
    shift.array() += step.reading * per_noise;
    const Matrix decay = step.persistence.asDiagonal();
    const Matrix blur = decay * (Matrix::Identity() + precision * added.head<kComponents>().asDiagonal()).inverse();
    precision = Matrix(blur * precision * decay).selfadjointView<Eigen::Lower>();
    shift = blur * shift;
  }
};

/// One kind's account of a step.
struct Account {
  Parts at_the_time, in_hindsight;  ///< The expected values of what is new.
  Parts added;                      ///< Their variances, widened by the size of the surprise.
  double log_support;               ///< From later readings, up to a constant that all kinds share.
};

Account account_of(const Step& step, std::size_t kind, const Later& later) {
  const Parts& added = step.added[kind];
  const Matrix prior = step.covariance + Matrix(added.head<kComponents>().asDiagonal());
  const double variance = prior.sum() + added[kComponents];
  const double surprise = step.reading - step.predicted.sum();
  const Vector gain = prior.rowwise().sum() / variance;
  // A Student-t is a Gaussian whose variance has a random factor. This is its typical value, given the surprise.
  const double freedom = degrees_of_freedom(kind);
  const double factor = (freedom + surprise * surprise / variance) / (freedom + 1);
  const Matrix covariance = factor * (prior - variance * gain * gain.transpose());

  const Vector moved = gain * surprise;
  const Vector slope_at_prediction = later.shift - later.precision * step.predicted;
  const Vector slope = slope_at_prediction - later.precision * moved;
  const Matrix spread = Matrix::Identity() + later.precision * covariance;
  const Vector pull = spread.inverse() * slope;
  const Parts at_the_time = added * (surprise / variance);
  const Parts revision = factor * added.array() * ((Parts() << pull, 0).finished().array() - gain.dot(pull));
  return {
      at_the_time, at_the_time + revision, factor * added,
      0.5 * (moved.dot(slope_at_prediction + slope) + slope.dot(covariance * pull) - std::log(spread.determinant()))};
}

MoveParts parts_of(const Parts& added, double move_in_log_odds, double move) {
  const Parts parts = added * (move / move_in_log_odds);
  return {.lasting = parts[kFair],
          .noise = parts[kComponents],
          .pressure = parts.segment<kComponents - 1>(1).sum(),
          .reversal = move - parts.sum()};
}

std::vector<AttributedMove> moves_of(const FairPriceFilter& venue, const History& history, std::size_t market) {
  std::vector<Step> steps;
  for_each_step(venue, history, [&](const TracedStep& traced) { steps.emplace_back(traced); });
  std::vector<AttributedMove> moves;
  Later later;
  for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
    std::array<Account, kKinds> accounts;
    Eigen::Array<double, kKinds, 1> weight;
    for (std::size_t k = 0; k < kKinds; ++k) {
      accounts[k] = account_of(*step, k, later);
      weight[static_cast<Index>(k)] = std::log(step->probability[k] + 1e-300) + accounts[k].log_support;
    }
    weight = (weight - weight.maxCoeff()).exp();
    weight /= weight.sum();
    Parts at_the_time = Parts::Zero();
    Parts in_hindsight = Parts::Zero();
    Parts variances = Parts::Zero();
    for (std::size_t k = 0; k < kKinds; ++k) {
      at_the_time += step->probability[k] * accounts[k].at_the_time;
      in_hindsight += weight[static_cast<Index>(k)] * accounts[k].in_hindsight;
      variances += weight[static_cast<Index>(k)] * accounts[k].added;
    }
    later.step_back(*step, variances);

    const double change = step->reading - step->last;
    if (std::abs(change) < kLeastMove) continue;
    const double move = sigmoid(step->origin + step->reading) - sigmoid(step->origin + step->last);
    moves.push_back(
        {market, step->bar, move, parts_of(at_the_time, change, move), parts_of(in_hindsight, change, move)});
  }
  return moves;
}

}  // namespace

std::vector<AttributedMove> attribute_moves(const FairPriceFilter& venue, std::span<const History> histories,
                                            const Execution& execution) {
  validate(venue);
  validate(histories);
  std::vector<std::vector<AttributedMove>> backward(histories.size());
  Team(execution).for_each(histories.size(), kNanosecondsABar * mean_bars(histories),
                           [&](std::size_t market) { backward[market] = moves_of(venue, histories[market], market); });
  std::vector<AttributedMove> moves;
  for (const auto& some : backward) moves.insert(moves.end(), some.rbegin(), some.rend());
  return moves;
}

}  // namespace pmbip
