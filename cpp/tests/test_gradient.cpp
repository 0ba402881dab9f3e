// The kernels' derivatives against central differences of the double-precision density.
#include <algorithm>
#include <numeric>

#include "expect.hpp"
#include "paper/kernel/sampler_kernels.hpp"
#include "paper/market/target.hpp"
#include "parts.hpp"
#include "support/random.hpp"

using namespace pmbip;
using namespace pmbip::detail;
using namespace pmbip::testing;

namespace {

constexpr std::size_t kPeriods = 70;  // more than one chunk

std::vector<Period> some_periods(const Model& model) {
  Random random(1);
  std::vector<double> moves(kPeriods);
  std::vector<double> volumes(kPeriods);
  for (double& move : moves) move = 0.3 * random.student_t(4);
  for (double& volume : volumes) volume = 2 * random.gamma(2);
  std::vector<Period> periods = prepare_moves(model.spec().preparation, moves, volumes);
  draw_covariates(periods);
  return periods;
}

/// A type for each drift, with the scales and noises in turn, so a new part is tested once it has a family.
Model every_part(const PartInfo& gate, bool dynamic) {
  ModelSpec spec;
  const std::size_t count = std::max({Drifts::infos.size(), Scales::infos.size(), Noises::infos.size()});
  for (std::size_t k = 0; k < count; ++k) {
    spec.types.push_back({.drift = free_part(Drifts::infos[k % Drifts::infos.size()]),
                          .scale = free_part(Scales::infos[k % Scales::infos.size()]),
                          .noise = free_part(Noises::infos[(k + (dynamic ? 1 : 0)) % Noises::infos.size()]),
                          .against = k == 3,
                          .is_signed = true});
  }
  spec.types[1].active_above = Prior::uniform(1, 4);
  spec.types[0].scale.parameters["sigma"] = Prior::log_uniform(0.1, 1);
  spec.types[1].drift.parameters["mu"] = Prior::truncated_normal(0.1, 0.3, -1, 1);
  spec.types[2].drift.parameters["mu"] = Parameter::same_as("mu2");
  spec.gate = free_gate(gate, count);
  if (gate.kind == Gates::infos[0].kind) add_covariates(spec);
  if (dynamic) spec.dynamics = {Prior::uniform(-0.3, 0.5), Prior::uniform(0, 1), Prior::uniform(0, 0.5)};
  return Model(spec);
}

Model with_dense_population(const Model& model, std::size_t columns) {
  Random random(2);
  Population population{std::vector<double>(model.dimension()), std::vector<double>(model.dimension() * columns)};
  for (double& value : population.mean) value = random.uniform() - 0.5;
  for (double& value : population.factor) value = random.uniform() - 0.5;
  return model.with_population(population);
}

/// One block of prior draws, with the exact likelihood at each.
struct Case {
  Case(const Kernels& kernels, const Model& given, int y)
      : kernel(kernels),
        model(given),
        outcome(y),
        periods(some_periods(model)),
        fast(narrow(periods)),
        point(model.dimension(), kLanes),
        theta(model.layout().rows(), kLanes) {
    sampler_kernels().normals(3, point.rows(), point.block(0));
    kernel.transform(model.layout(), point.block(0), theta.block(0));
  }

  [[nodiscard]] std::vector<double> parameters(std::size_t lane) const {
    std::vector<double> values(theta.rows());
    for (std::size_t row = 0; row < values.size(); ++row) values[row] = theta.at(row, lane);
    return values;
  }

  /// The gate ignores a common factor of the shares, so one can move alone and all be scaled back.
  [[nodiscard]] double likelihood(std::vector<double> values, std::span<const float> weights) const {
    const std::span shares = std::span(values).first(model.spec().types.size());
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (double& share : shares) share /= total;
    const std::vector<double> densities = model.log_density(periods, values, outcome);
    return std::inner_product(densities.begin(), densities.end(), weights.begin(), 0.0);
  }

  [[nodiscard]] bool is_smooth(std::size_t row) const {
    return !model.priors()[row].is_fixed() && model.layout().domains[row].role != Role::threshold;
  }

  const Kernels& kernel;
  Model model;
  int outcome;
  std::vector<Period> periods;
  std::vector<FastPeriod> fast;
  Draws point, theta;
};

void check_gradient(const Case& at, bool weighted) {
  std::vector<float> weights(kPeriods, 1);
  for (std::size_t t = 0; weighted && t < kPeriods; ++t) weights[t] = static_cast<float>(t % 4) / 2;
  std::array<double, kLanes> value;
  Draws by_theta(at.theta.rows(), kLanes);
  at.kernel.gradient(at.model.layout(), at.theta.block(0), at.fast, weighted ? weights.data() : nullptr, at.outcome,
                     value.data(), by_theta.block(0));
  for (std::size_t lane = 0; lane < kLanes; ++lane) {
    const std::vector<double> theta = at.parameters(lane);
    const double exact = at.likelihood(theta, weights);
    expect_near(value[lane], exact, 2e-3 + 2e-5 * std::abs(exact), "value", at.kernel.name);
    for (std::size_t row = 0; row < theta.size(); ++row) {
      const double scale = std::max(std::abs(theta[row]), row < at.model.spec().types.size() ? 0.0 : 0.1);
      double slope = 0;
      for (const double step : {1e-5 * scale, -1e-5 * scale}) {
        std::vector<double> moved = theta;
        moved[row] += step;
        if (at.is_smooth(row)) slope += at.likelihood(moved, weights) / (2 * step);
      }
      expect_near(by_theta.at(row, lane), slope, 1e-3 * (std::abs(slope) + 1 / scale), "gradient", at.kernel.name,
                  at.model.parameter_names()[row]);
    }
  }
}

/// Moves each coordinate of the point through the transform, with the thresholds held.
void check_pull_back(const Case& at) {
  constexpr double kStep = 1e-2;  // the transform is in single precision
  const std::vector<float> ones(kPeriods, 1);
  std::array<double, kLanes> value;
  Draws by_theta(at.theta.rows(), kLanes);
  Draws by_point(at.point.rows(), kLanes);
  at.kernel.gradient(at.model.layout(), at.theta.block(0), at.fast, nullptr, at.outcome, value.data(),
                     by_theta.block(0));
  at.kernel.pull_back(at.model.layout(), at.point.block(0), by_theta.block(0), by_point.block(0));
  for (std::size_t lane = 0; lane < kLanes; lane += 3) {
    for (std::size_t column = 0; column < at.point.rows(); ++column) {
      double slope = 0;
      for (const double step : {kStep, -kStep}) {
        std::vector<double> point(at.point.rows());
        for (std::size_t row = 0; row < point.size(); ++row) point[row] = at.point.at(row, lane);
        point[column] += step;
        std::vector<double> theta = at.model.parameters_at(point, 1);
        for (std::size_t row = 0; row < theta.size(); ++row) {
          if (!at.is_smooth(row)) theta[row] = at.theta.at(row, lane);
        }
        slope += at.likelihood(theta, ones) / (2 * step);
      }
      expect_near(by_point.at(column, lane), slope, 5e-3 * (std::abs(slope) + 2), "pull_back", at.kernel.name, column);
    }
  }
}

void check_period_slopes(const Case& at, std::size_t field) {
  constexpr double kStep = 1e-6;
  std::vector<Period> directions(kPeriods, Period{});
  std::array moved{at.periods, at.periods};
  for (std::size_t t = 0; t < kPeriods; ++t) {
    const double rate = static_cast<double>(t % 3) - 0.5;
    const auto add = [field](Period& period, double change) {
      Fields<double> values = to_fields(period);
      values[field] += change;
      period = from_fields(values);
    };
    add(directions[t], rate);
    add(moved[0][t], -kStep * rate);
    add(moved[1][t], kStep * rate);
  }
  Draws slopes(kPeriods, kLanes);
  at.kernel.period_slopes(at.model.layout(), at.theta.block(0), at.fast, narrow(directions).data(), at.outcome,
                          slopes.block(0));
  for (std::size_t lane = 0; lane < kLanes; lane += 3) {
    const std::vector<double> below = at.model.log_density(moved[0], at.parameters(lane), at.outcome);
    const std::vector<double> above = at.model.log_density(moved[1], at.parameters(lane), at.outcome);
    for (std::size_t t = 0; t < kPeriods; ++t) {
      const double slope = (above[t] - below[t]) / (2 * kStep);
      expect_near(slopes.at(t, lane), slope, 1e-3 * (std::abs(slope) + 1), "period_slopes", at.kernel.name, t);
    }
  }
}

}  // namespace

int main() {
  std::vector<Model> models{Model::paper(), Model::market(), with_dense_population(Model::paper(), 4)};
  for (const PartInfo& gate : Gates::infos) {
    for (const bool dynamic : {false, true}) models.push_back(every_part(gate, dynamic));
  }
  models.push_back(with_dense_population(models.back(), 6));
  for (const Kernels* kernel : available<Kernels>()) {
    for (const Model& model : models) {
      for (const int outcome : {0, 1}) {
        const Case at(*kernel, model, outcome);
        check_gradient(at, outcome == 0);
        check_pull_back(at);
        for (std::size_t field = 0; field < kBuiltIn.size() + 2; ++field) check_period_slopes(at, field);
      }
    }
  }
  return finish();
}
