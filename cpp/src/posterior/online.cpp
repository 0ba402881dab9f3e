#include "pmbip/online.hpp"

#include <algorithm>
#include <utility>

#include "model/bar_faults.hpp"
#include "posterior/archive.hpp"
#include "posterior/causal.hpp"
#include "posterior/thin.hpp"
#include "support/logistic.hpp"

namespace pmbip {

using namespace detail;

namespace {

/// Raise the number when the meaning of the saved state changes.
constexpr std::string_view kFormat = "pmbip stream 1";

/// What the bars so far come to, apart from their periods.
struct Tape {
  Preparer preparer;
  std::uint64_t bars = 0;
  std::uint64_t periods = 0;
  std::optional<double> prior_log_odds;
  double last_price = 0;
  bool moved = false;
  bool traded = false;
};

/// Binding every member by name makes this fail to compile once Particles gains one that is not saved.
template <class Archive, class SomeParticles>
void transfer(Archive& archive, SomeParticles& particles) {
  auto& [tally, outcome, points, theta, log_likelihood, log_weight, ancestors] = particles;
  [&](auto&... members) { (archive(members), ...); }(tally, outcome, points, theta, log_likelihood, log_weight,
                                                     ancestors);
}

void check_bars(const History& bars, std::size_t before) {
  const std::size_t count = bars.bars();
  const std::size_t volumes = bars.volume.size();
  require(!bars.prior, "a stream takes its prior when it is made, not with its bars");
  require(volumes == 0 || volumes == count || (before == 0 && volumes + 1 == count), count, " prices need ", count,
          " volumes, not ", volumes);
  require(before + count <= kMaxPeriods + 1, "a stream holds at most ", kMaxPeriods, " periods");
  require_no_fault(find_bar_fault(bars, before));
}

}  // namespace

struct OnlinePosterior::State {
  Model model;
  Tape tape;
  std::vector<FastPeriod> periods;  ///< Any past tape.periods are left from an update that failed.
  std::array<Particles, 2> particles;
  std::array<Particles, 2> spare{};  ///< An update works here, and swaps once nothing can fail.

  void require_price() const { require(tape.bars > 0, "the stream has no price yet: call update first"); }
  [[nodiscard]] double prior_log_odds() const {
    require_price();
    return tape.prior_log_odds.value_or(0);
  }
};

OnlinePosterior::OnlinePosterior(const Model& model, const Options& options, std::optional<double> outcome_prior) {
  validate(options);
  require_prior(outcome_prior);
  Tape tape;
  if (outcome_prior) tape.prior_log_odds = logit(*outcome_prior);
  state_ = std::make_unique<State>(State{model, tape, {}, causal_particles(model, options)});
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
  check_bars(bars, state.tape.bars);
  Tape tape = state.tape;
  state.periods.resize(tape.periods);
  for (std::size_t bar = 0; bar < bars.bars(); ++bar) {
    const double log_odds = bars.log_odds_at(bar);
    tape.last_price = bars.price_at(bar);
    if (tape.bars++ == 0) {
      tape.preparer = Preparer(state.model.spec().preparation, log_odds);
      tape.prior_log_odds = tape.prior_log_odds.value_or(log_odds);
      continue;
    }
    const std::optional<double> volume = bars.volume_at(bar);
    tape.traded = tape.traded || volume.value_or(0) > 0;
    if (const auto period = tape.preparer.push(log_odds, volume)) {
      tape.moved = tape.moved || period->move != 0;
      state.periods.push_back(convert<float>(*period));
    }
  }

  Team team(execution);
  tape.periods = state.periods.size();
  const bool advanced = tape.periods > state.tape.periods;
  if (advanced) {
    state.spare = state.particles;
    for (Particles& particles : state.spare) advance_causally(particles, state.model.layout(), state.periods, team);
  }
  // A last chance to cancel, so that a caller who was interrupted meanwhile finds the stream unchanged.
  if (execution.progress && !execution.progress(1, 1)) throw Cancelled();
  if (advanced) std::swap(state.spare, state.particles);
  state.tape = tape;
}

const Model& OnlinePosterior::model() const { return state_->model; }
std::size_t OnlinePosterior::n_bars() const { return state_->tape.bars; }

double OnlinePosterior::posterior_log_odds() const {
  return state_->prior_log_odds() + (state_->particles[1].tally.log_m - state_->particles[0].tally.log_m);
}

double OnlinePosterior::last_log_odds() const {
  state_->require_price();
  return state_->tape.preparer.log_odds();
}

Evidence OnlinePosterior::evidence() const {
  const Tape& tape = state_->tape;
  Evidence evidence = conclude(state_->prior_log_odds(), last_log_odds(), tape.periods, tape.moved && !tape.traded,
                               combine(state_->particles));
  evidence.last_price = tape.last_price;
  return evidence;
}

PosteriorDraws OnlinePosterior::draws() const {
  PosteriorDraws posterior{evidence(), {}};
  for (const int y : {0, 1}) posterior.given[y] = to_parameter_draws(state_->particles[y].draws());
  return posterior;
}

std::string OnlinePosterior::to_bytes() const {
  const State& state = *state_;
  Writer write;
  write(std::string(kFormat));
  write(state.model.to_json());
  write(state.particles[0].points.size());
  write(state.tape);
  write(std::vector(state.periods.begin(), state.periods.begin() + static_cast<std::ptrdiff_t>(state.tape.periods)));
  for (const Particles& particles : state.particles) transfer(write, particles);
  return std::move(write).finish();
}

OnlinePosterior OnlinePosterior::from_bytes(std::string_view bytes) {
  Reader read(bytes);
  std::string text;
  read(text);
  Reader::expect(text == kFormat);
  read(text);
  const Model model = Model::from_json(text);
  Options options;
  std::size_t count = 0;
  read(count);
  if (model.dimension() > 0) options.n_particles = count;

  OnlinePosterior stream(model, options);
  State& state = *stream.state_;
  read(state.tape);
  read(state.periods);
  Reader::expect(state.periods.size() == state.tape.periods);
  for (const int y : {0, 1}) {
    Particles& particles = state.particles[y];
    transfer(read, particles);
    Reader::expect(particles.outcome == y && particles.tally.observations == state.tape.periods &&
                   particles.log_weight.size() == count && particles.log_likelihood.size() == count);
  }
  read.finish();
  return stream;
}

}  // namespace pmbip
