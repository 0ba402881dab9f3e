#include "pmbip/online.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "model/bar_faults.hpp"
#include "posterior/causal.hpp"
#include "posterior/saved_stream.hpp"
#include "posterior/thin.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// Binding every member by name makes this fail to compile once Particles gains one that is not saved.
SavedParticles save(const Particles& particles) {
  const auto& [counters, outcome, points, theta, log_likelihood, log_weight, ancestors] = particles;
  const auto& [random, observations, evaluations, rejuvenations, unmixed, log_m, settled_log_m, settled_variance,
               step_size] = counters;
  SavedParticles saved{std::bit_cast<std::array<std::uint64_t, 2>>(random),
                       evaluations,
                       rejuvenations,
                       unmixed,
                       log_m,
                       settled_log_m,
                       settled_variance,
                       step_size,
                       {},
                       log_likelihood,
                       log_weight,
                       ancestors};
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t row = 0; row < points.rows(); ++row) saved.points.push_back(points.at(row, i));
  }
  return saved;
}

/// Into new particles of the same model and outcome.
void restore(SavedParticles saved, const Model& model, std::uint64_t periods, Particles& particles) {
  auto& [counters, outcome, points, theta, log_likelihood, log_weight, ancestors] = particles;
  require(saved.log_weight.size() == points.size(), "the saved stream is damaged: it lacks particles");
  counters = {std::bit_cast<Random>(saved.random),
              periods,
              saved.evaluations,
              saved.rejuvenations,
              saved.unmixed,
              saved.log_m,
              saved.settled_log_m,
              saved.settled_variance,
              saved.step_size};
  for (std::size_t i = 0; i < points.size(); ++i) {
    for (std::size_t row = 0; row < points.rows(); ++row) points.at(row, i) = saved.points[i * points.rows() + row];
  }
  theta = to_parameters(model.layout(), points);
  log_likelihood = std::move(saved.log_likelihood);
  log_weight = std::move(saved.log_weight);
  ancestors = std::move(saved.ancestors);
}

void check_bars(const History& bars, const Model& model, const BarSummary& summary) {
  const std::size_t before = summary.bars;
  const std::size_t count = bars.bars();
  const std::size_t volumes = bars.volume.size();
  require(!bars.prior, "a stream takes its prior when it is made, not with its bars");
  require(volumes == 0 || volumes == count || (before == 0 && volumes + 1 == count), count, " prices need ", count,
          " volumes, not ", volumes);
  require(before + count <= kMaxPeriods + 1, "a stream holds at most ", kMaxPeriods, " periods");
  require_no_fault(find_bar_fault(bars, model.spec().covariates, before, summary.latest_time));
}

}  // namespace

struct OnlinePosterior::State {
  Model model;
  BarSummary summary;
  std::vector<FastPeriod> periods;  ///< Any past n_periods are left from an update that failed.
  std::array<Particles, 2> particles;
  std::array<Particles, 2> spare{};  ///< An update works here, and swaps once nothing can fail.
  std::size_t n_periods = 0;

  void require_price() const { require(summary.bars > 0, "the stream has no price yet: call update first"); }
  [[nodiscard]] double prior_log_odds() const {
    require_price();
    return summary.prior_log_odds;
  }
};

OnlinePosterior::OnlinePosterior(const Model& model, const Options& options, std::optional<double> outcome_prior) {
  validate(options);
  require_prior(outcome_prior);
  BarSummary summary;
  if (outcome_prior) summary.prior_log_odds = logit(*outcome_prior);
  state_ = std::make_unique<State>(State{model, summary, {}, causal_particles(model, options)});
}

OnlinePosterior::OnlinePosterior(const OnlinePosterior& other) : state_(std::make_unique<State>(*other.state_)) {}
OnlinePosterior::OnlinePosterior(OnlinePosterior&& other) noexcept = default;
OnlinePosterior& OnlinePosterior::operator=(const OnlinePosterior& other) { return *this = OnlinePosterior(other); }
OnlinePosterior& OnlinePosterior::operator=(OnlinePosterior&& other) noexcept = default;
OnlinePosterior::~OnlinePosterior() = default;

void OnlinePosterior::update(double price, std::optional<double> volume, const Execution& execution) {
  update(History{.price = {&price, 1}, .volume = volume ? std::span(&*volume, 1) : std::span<double>()}, execution);
}

void OnlinePosterior::update(const History& bars, const Execution& execution) {
  State& state = *state_;
  const ModelSpec& spec = state.model.spec();
  check_bars(bars, state.model, state.summary);
  BarSummary summary = state.summary;
  Preparer preparer(spec.preparation, summary.preparer);
  state.periods.resize(state.n_periods);
  const Bars given(bars, spec.covariates);
  for (std::size_t i = 0; i < bars.bars(); ++i) {
    const Bar bar = given[i];
    summary.last_price = bar.price;
    summary.latest_time = std::fmax(summary.latest_time, bar.time);
    summary.bars += 1;
    if (summary.bars == 1) {
      preparer = Preparer(spec.preparation, bar);
      if (std::isnan(summary.prior_log_odds)) summary.prior_log_odds = bar.log_odds;
      continue;
    }
    if (bar.volume.value_or(0) > 0) summary.traded = 1;
    if (const auto period = preparer.push(bar)) {
      if (period->move != 0) summary.moved = 1;
      state.periods.push_back(convert_period<float>(*period));
    }
  }
  summary.preparer = preparer.state();

  Team team(execution);
  const bool advanced = state.periods.size() > state.n_periods;
  if (advanced) {
    state.spare = state.particles;
    for (Particles& particles : state.spare) advance_causally(particles, state.model.layout(), state.periods, team);
  }
  // A last chance to cancel, so that a caller who was interrupted meanwhile finds the stream unchanged.
  if (execution.progress && !execution.progress(1, 1)) throw Cancelled();
  if (advanced) std::swap(state.spare, state.particles);
  state.summary = summary;
  state.n_periods = state.periods.size();
}

const Model& OnlinePosterior::model() const { return state_->model; }
std::size_t OnlinePosterior::n_bars() const { return state_->summary.bars; }

double OnlinePosterior::posterior_log_odds() const {
  return state_->prior_log_odds() + (state_->particles[1].tally.log_m - state_->particles[0].tally.log_m);
}

double OnlinePosterior::last_log_odds() const {
  state_->require_price();
  return state_->summary.preparer.log_odds;
}

Evidence OnlinePosterior::evidence() const {
  const BarSummary& summary = state_->summary;
  Evidence evidence = conclude(state_->prior_log_odds(), last_log_odds(), state_->n_periods,
                               summary.moved != 0 && summary.traded == 0, combine(state_->particles));
  evidence.last_price = summary.last_price;
  return evidence;
}

PosteriorDraws OnlinePosterior::draws() const {
  PosteriorDraws posterior{evidence(), {}};
  for (const int y : {0, 1}) posterior.given[y] = to_parameter_draws(state_->particles[y].draws());
  return posterior;
}

std::string OnlinePosterior::to_bytes() const {
  const State& state = *state_;
  const Periods periods = Periods(state.periods).first(state.n_periods);
  return write_stream({state.model,
                       state.summary,
                       {periods.begin(), periods.end()},
                       {save(state.particles[0]), save(state.particles[1])}});
}

OnlinePosterior OnlinePosterior::from_bytes(std::string_view bytes) {
  SavedStream saved = read_stream(bytes);
  Options options;
  if (saved.model.dimension() > 0) options.n_particles = saved.particles[0].log_weight.size();
  OnlinePosterior stream(saved.model, options);
  State& state = *stream.state_;
  state.summary = saved.summary;
  state.periods = std::move(saved.periods);
  state.n_periods = state.periods.size();
  for (const int y : {0, 1}) restore(std::move(saved.particles[y]), state.model, state.n_periods, state.particles[y]);
  return stream;
}

}  // namespace pmbip
