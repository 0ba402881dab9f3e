// Format 2 of a stream: its name, the model's JSON, then each number or vector of numbers after its own name.
#include "posterior/saved_stream.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/layout.hpp"

namespace pmbip::detail {
namespace {

constexpr std::string_view kFormat = "pmbip stream 2";
/// No log-likelihood comes near this, and sums of such numbers stay finite.
constexpr double kLargestLog = 1e60;

/// The periods, a field at a time.
using PeriodColumns = std::vector<std::vector<float>>;

/// Serves both directions.
template <class Archive>
void transfer(Archive& archive, SavedStream& stream, PeriodColumns& columns) {
  BarSummary& summary = stream.summary;
  archive("bars", summary.bars);
  archive("prior_log_odds", summary.prior_log_odds);
  archive("last_price", summary.last_price);
  archive("latest_time", summary.latest_time);
  archive("moved", summary.moved);
  archive("traded", summary.traded);
  summary.preparer.for_each([&](std::string_view name, auto& value) { archive(name, value); });
  for (std::size_t field = 0; field < columns.size(); ++field) {
    archive(field < kBuiltIn.size() ? kBuiltIn[field].name : "covariate", columns[field]);
  }
  for (SavedParticles& particles : stream.particles) {
    archive("random", particles.random);
    archive("evaluations", particles.evaluations);
    archive("rejuvenations", particles.rejuvenations);
    archive("unmixed", particles.unmixed);
    archive("log_m", particles.log_m);
    archive("settled_log_m", particles.settled_log_m);
    archive("settled_variance", particles.settled_variance);
    archive("step_size", particles.step_size);
    archive("points", particles.points);
    archive("log_likelihood", particles.log_likelihood);
    archive("log_weight", particles.log_weight);
    archive("ancestors", particles.ancestors);
  }
}

PeriodColumns empty_columns(const Model& model) {
  return PeriodColumns(kBuiltIn.size() + model.spec().covariates.size());
}

void expect(bool holds, const char* what) { require(holds, "the saved stream is damaged: ", what, " cannot be right"); }

template <class Values>
bool all_within(const Values& values, double bound) {
  return std::ranges::all_of(values, [bound](double value) { return std::abs(value) <= bound; });
}

void read_format_2(Reader& read, SavedStream& stream) {
  PeriodColumns columns = empty_columns(stream.model);
  transfer(read, stream, columns);
  for (const auto& column : columns) expect(column.size() == columns[0].size(), "the count of periods");
  for (std::size_t t = 0; t < columns[0].size(); ++t) {
    Fields<float> values{};
    for (std::size_t field = 0; field < columns.size(); ++field) values[field] = columns[field][t];
    stream.periods.push_back(from_fields(values));
  }
}

void check(const SavedStream& stream) {
  const BarSummary& summary = stream.summary;
  expect(summary.bars <= kMaxPeriods + 1 && stream.periods.size() < std::max<std::uint64_t>(summary.bars, 1),
         "the count of bars");
  expect(std::abs(summary.prior_log_odds) <= kMaxLogOdds || (summary.bars == 0 && std::isnan(summary.prior_log_odds)),
         "the prior");
  expect(summary.last_price >= 0 && summary.last_price <= 1 && !std::isinf(summary.latest_time) &&
             summary.preparer.is_possible(),
         "the summary of the bars");
  for (const FastPeriod& period : stream.periods) {
    expect(period.volume >= 0 && all_within(to_fields(period), 2 * kMaxVolume), "a period");
  }
  const std::size_t count = stream.particles[0].log_weight.size();
  for (const SavedParticles& particles : stream.particles) {
    expect(count > 0 && particles.log_weight.size() == count && particles.log_likelihood.size() == count &&
               particles.points.size() == count * stream.model.dimension(),
           "the count of particles");
    expect(all_within(particles.points, kLargest), "a particle");
    expect(
        all_within(particles.log_weight, kLargestLog) && all_within(particles.log_likelihood, kLargestLog) &&
            all_within(std::array{particles.log_m, particles.settled_log_m, particles.settled_variance}, kLargestLog),
        "a likelihood");
    expect(particles.step_size > 0 && particles.step_size <= 1, "the step size");
    expect(!particles.ancestors.empty() && particles.ancestors.size() % count == 0 &&
               std::ranges::max(particles.ancestors) < count,
           "the particles' ancestry");
  }
}

}  // namespace

std::string write_stream(SavedStream stream) {
  PeriodColumns columns = empty_columns(stream.model);
  for (const FastPeriod& period : stream.periods) {
    const Fields<float> values = to_fields(period);
    for (std::size_t field = 0; field < columns.size(); ++field) columns[field].push_back(values[field]);
  }
  Writer write;
  write(std::string(kFormat));
  write(stream.model.to_json());
  transfer(write, stream, columns);
  return std::move(write).finish();
}

SavedStream read_stream(std::string_view bytes) {
  Reader read(bytes);
  std::string format;
  read(format);
  require(format == kFormat || format == "pmbip stream 1", "the stream was saved by a newer pmbip; upgrade to load it");
  std::string model;
  read(model);
  SavedStream stream{Model::from_json(model)};
  (format == kFormat ? read_format_2 : read_stream_format_1)(read, stream);
  read.finish();
  check(stream);
  return stream;
}

}  // namespace pmbip::detail
