#include "pipeline/stages.hpp"

#include <algorithm>
#include <cmath>

namespace pmbip::detail {

namespace {

const Answer kWithdrawn{{-kCertain, 0}, -kCertain, -kCertain, Doubt::withdrawn};

}  // namespace

Answer Stages::answer(const Standing& own, double correction) const {
  if (own.is_withdrawn(own.clock.last)) return kWithdrawn;
  const double posterior = own.posterior + tilt_ * correction;
  return {
      {own.fair.log_odds + correction, own.fair.variance}, posterior, pool(own, calibrate(own, posterior, correction))};
}

bool Stages::is_past_fit(const Standing& own) const {
  return forecaster_.anchor.until_event_time && !std::isnan(own.clock.first) && own.clock.last > own.schedule.event;
}

double Stages::pool(const Standing& own, double forecast) const {
  return is_past_fit(own) ? forecast : forecast + own.outside(forecast);
}

double Stages::calibrate(const Standing& own, double posterior, double correction) const {
  const Anchor& anchor = forecaster_.anchor;
  const double last = own.last + correction;
  if (is_past_fit(own)) return anchor.uncalibrated(posterior, last);
  return anchor(posterior, last) + (anchor.varies() ? anchor.extra_slope(conditions_of(own)) * posterior : 0);
}

Conditions conditions_of(const Standing& own) {
  // The small terms keep the logarithms within the range that real markets show.
  const double end = std::isnan(own.schedule.close) ? own.schedule.event : own.schedule.close;
  const double left = std::max(end - own.clock.last, 0.0) + 0.05 * std::abs(end - own.clock.first) + 1;
  const bool is_quoted = own.fair.bid > 0 && own.fair.ask < 1;
  return {std::log(left), std::log(own.fair.scale + 0.02),
          is_quoted ? std::log(own.fair.ask - own.fair.bid + 0.005) : kUnknown};
}

std::span<const Answer> Stages::answer(std::span<const Standing> standings) {
  event_.read(forecaster_.model.spec().filter, standings);
  // The siblings correct the price, so the posterior and the anchor's last price take the same correction.
  const auto correction = [](const Member& member) {
    return member.fair - std::clamp(member.belief.log_odds, -kCertain, kCertain);
  };
  for (Member& member : event_.members)
    member.posterior = member.is_settled ? member.fair : member.posterior + tilt_ * correction(member);
  event_.make_coherent(&Member::posterior, &Member::fair);
  for (Member& member : event_.members) {
    member.forecast =
        member.is_settled ? member.fair : calibrate(standings[member.place], member.posterior, correction(member));
  }
  event_.make_coherent(&Member::forecast, &Member::posterior);
  if (!forecaster_.outside.empty()) {
    for (Member& member : event_.members) {
      if (!member.is_settled) member.forecast = pool(standings[member.place], member.forecast);
    }
    event_.make_coherent(&Member::forecast, &Member::posterior);
  }

  answers_.clear();
  for (const Standing& own : standings) answers_.push_back(answer(own));
  for (const Member& member : event_.members) {
    if (event_.members.size() < 2) break;
    const unsigned status = (member.absent > FairPrice::kStaleGaps ? unsigned{Doubt::stale} : 0U) |
                            (event_.contradicted ? unsigned{Doubt::contradicted} : 0U);
    answers_[member.place] = {{member.fair, member.variance}, member.posterior, member.forecast, status};
  }
  for (const std::size_t place : event_.withdrawn) answers_[place] = kWithdrawn;
  return answers_;
}

// The prior is the answer that the event would have if its prices had stayed at their priors, so that a history with no
// news shows no gain.
std::vector<EventOutcome> Stages::outcomes(std::span<const Standing> standings) {
  std::vector<Standing> unmoved(standings.begin(), standings.end());
  for (Standing& own : unmoved) {
    own.fair = {{own.prior, own.fair.variance}, 0, 0, 0, 0, static_cast<float>(own.prior)};
    own.posterior = own.last = own.prior;
    own.outside = {};
  }
  answer(unmoved);
  const std::vector<double> prior = event_.members.empty() ? std::vector<double>() : masses(event_, standings.size());
  answer(standings);
  return list_outcomes(event_, standings, prior);
}

void Stages::summarise(std::span<const Standing> standings, const EventQuery& query, EventSummaries& table) {
  const std::vector<EventOutcome> listed = outcomes(standings);
  if (!listed.empty()) add_summary(event_, standings, listed, query, table);
}

void for_each_event(const Forecaster& forecaster, const Groups& events, double readings, const Execution& execution,
                    const std::function<void(Team&, std::size_t, Stages&)>& work) {
  constexpr double kNanosecondsAReading = 400;
  if (events.size() == 0) return;
  Team team(execution);
  team.split(events.size(), kNanosecondsAReading * readings / static_cast<double>(events.size()),
             [&](std::size_t event, std::size_t end) {
               for (Stages stages(forecaster); event < end; ++event) {
                 work(team, event, stages);
                 team.check();
               }
             });
}

Execution after_filter(const Execution& execution, std::size_t markets) {
  if (!execution.progress) return execution;
  return {execution.threads, [&execution, markets](auto...) { return execution.progress(markets, markets); }};
}

EventSummaries concatenate_summaries(std::span<const EventSummaries> parts) {
  EventSummaries table;
  for (const EventSummaries& part : parts) {
    table.rows.insert(table.rows.end(), part.rows.begin(), part.rows.end());
    table.quantiles.insert(table.quantiles.end(), part.quantiles.begin(), part.quantiles.end());
    table.cdf.insert(table.cdf.end(), part.cdf.begin(), part.cdf.end());
  }
  return table;
}

}  // namespace pmbip::detail
