// The parts of each move, by a two-filter smoother (Fraser and Potter 1969). The fair-price filter runs forward. What
// later readings say of the state runs backward as one Gaussian, and meets each of a reading's kinds in turn, so that
// hindsight can change the kind as well as the amounts.
#include <Eigen/LU>
#include <cmath>

#include "diagnostics/filter_steps.hpp"
#include "diagnostics/trades.hpp"
#include "pmbip/attribution.hpp"

namespace pmbip {

using namespace detail;
using Eigen::Index;
using Eigen::Matrix2d;
using Eigen::Vector2d;
using Eigen::Vector3d;

namespace {

constexpr double kLeastMove = 1e-5;  ///< In log-odds. Readings are held in single precision.
constexpr double kLeastVariance = 1e-12;
constexpr double kNanosecondsABar = 1000;

/// What the backward pass needs of one step. States are (fair, pressure).
struct Step {
  std::size_t bar;
  double origin, last, reading;
  Vector2d predicted;
  Matrix2d covariance;  ///< Of the state, before the reading adds to it.
  std::array<double, kKinds> probability;
  std::array<Vector3d, kKinds> added;  ///< The variances of what is new: lasting, pressure and noise.
};

Step record(const TracedStep& traced) {
  const Prediction<double>& law = traced.forecast;
  Step step{traced.bar,
            traced.before.origin,
            traced.before.reading,
            traced.after.reading,
            {traced.before.fair, law.pressure_mean},
            {},
            traced.update.probability,
            {}};
  step.covariance << law.fair_variance, law.covariance, law.covariance, law.pressure_variance;
  for (std::size_t k = 0; k < kKinds; ++k) step.added[k] = {law.lasting[k], law.pressure[k], law.noise[k]};
  return step;
}

/// The likelihood of the readings after a step, as a function of its state s: exp(shift's - s' precision s / 2).
struct Later {
  Matrix2d precision = Matrix2d::Zero();
  Vector2d shift = Vector2d::Zero();

  /// Takes in the step's own reading, and goes back to the state before it.
  void step_back(double reading, const Vector3d& added, double persistence) {
    const double per_noise = 1 / std::max(added[2], kLeastVariance);
    precision.array() += per_noise;
    shift.array() += reading * per_noise;
    const Matrix2d decay = Vector2d(1, persistence).asDiagonal();
    const Matrix2d blur = decay * (Matrix2d::Identity() + precision * added.head<2>().asDiagonal()).inverse();
    precision = blur * precision * decay;
    precision(0, 1) = precision(1, 0);
    shift = blur * shift;
  }
};

/// One kind's account of a step.
struct Account {
  Vector3d at_the_time, in_hindsight;  ///< The expected values of what is new.
  Vector3d added;                      ///< Their variances, widened by the size of the surprise.
  double log_support;                  ///< From later readings, up to a constant that all kinds share.
};

Account account_of(const Step& step, std::size_t kind, const Later& later) {
  const Vector3d& added = step.added[kind];
  const Matrix2d prior = step.covariance + Matrix2d(added.head<2>().asDiagonal());
  const double variance = prior.sum() + added[2];
  const double surprise = step.reading - step.predicted.sum();
  const Vector2d gain = prior.rowwise().sum() / variance;
  // A Student-t is a Gaussian whose variance has a random factor. This is its typical value, given the surprise.
  const double freedom = degrees_of_freedom(kind);
  const double factor = (freedom + surprise * surprise / variance) / (freedom + 1);
  const Matrix2d covariance = factor * (prior - variance * gain * gain.transpose());

  const Vector2d moved = gain * surprise;
  const Vector2d slope_at_prediction = later.shift - later.precision * step.predicted;
  const Vector2d slope = slope_at_prediction - later.precision * moved;
  const Matrix2d spread = Matrix2d::Identity() + later.precision * covariance;
  const Vector2d pull = spread.inverse() * slope;
  const Vector3d at_the_time = added * (surprise / variance);
  const Vector3d revision = factor * added.array() * (Vector3d(pull[0], pull[1], 0).array() - gain.dot(pull));
  return {
      at_the_time, at_the_time + revision, factor * added,
      0.5 * (moved.dot(slope_at_prediction + slope) + slope.dot(covariance * pull) - std::log(spread.determinant()))};
}

MoveParts parts_of(const Vector3d& added, double move_in_log_odds, double move) {
  const Vector3d parts = added * (move / move_in_log_odds);
  return {.lasting = parts[0], .noise = parts[2], .pressure = parts[1], .reversal = move - parts.sum()};
}

std::vector<AttributedMove> moves_of(const FairPriceFilter& venue, const History& history, std::size_t market) {
  std::vector<Step> steps;
  for_each_step(venue, history, [&](const TracedStep& traced) { steps.push_back(record(traced)); });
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
    Vector3d at_the_time = Vector3d::Zero();
    Vector3d in_hindsight = Vector3d::Zero();
    Vector3d variances = Vector3d::Zero();
    for (std::size_t k = 0; k < kKinds; ++k) {
      at_the_time += step->probability[k] * accounts[k].at_the_time;
      in_hindsight += weight[static_cast<Index>(k)] * accounts[k].in_hindsight;
      variances += weight[static_cast<Index>(k)] * accounts[k].added;
    }
    later.step_back(step->reading, variances, venue.persistence);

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
