// The terms of the price forecast's regressions. Outlook::terms defines the names that their formulas use, and
// tools/fit_price_forecast.py writes the coefficients. Offsets bring usual values near 0, and other small numbers keep a
// market with few bars near the usual.
//
// PMBIP_TERM(name, formula, its coefficients in the odds of a move, the odds of a return, the scale, the odds of a jump)

// clang-format off
PMBIP_TERM(constant, 1,
           2.454, -2.595, -1.851, -4.764)
PMBIP_TERM(horizon, std::log(whole_steps) - 1,
           1.069, 0.54, 0.564, 0.167)
PMBIP_TERM(short_horizon, reach,
           -0.262, 0.005, -0.111, 0.282)
PMBIP_TERM(level, level,
           -0.053, -0.226, -0.104, 0.189)
PMBIP_TERM(level_squared, square(level) / 4,
           0.036, -0.1, 0.016, 0.326)
PMBIP_TERM(tick, std::log(activity.tick() / 0.01 + 0.1),
           0.05, 0.6, 0.093, 0.889)
PMBIP_TERM(first_bar, activity.bars == 1,
           -0.017, -0.022, 0.201, -0.369)
PMBIP_TERM(youth, 1 / std::sqrt(0.5 + 0.5 * activity.bars),
           -0.29, -1.188, 0.538, 1.586)
PMBIP_TERM(just_moved, activity.still_time == 0 && has_moved,
           0.598, 0.213, 0.232, -0.112)
PMBIP_TERM(stillness, std::log(1 + std::min(activity.still_time / usual_gap, 50.0)),
           0.502, -0.448, 0.209, 0.015)
PMBIP_TERM(short_rate, log_rate(Activity::kShort),
           0.482, -0.144, 0.079, -0.069)
PMBIP_TERM(medium_rate, rate,
           0.795, 0.143, 0.155, -0.287)
PMBIP_TERM(long_rate, log_rate(Activity::kLong),
           0.586, 0.249, -0.09, -0.342)
PMBIP_TERM(last_size, std::log(std::abs(last_move) / spread + 0.005) + 3,
           -0.161, -0.378, 0.014, -0.036)
PMBIP_TERM(short_size, log_size(Activity::kShort),
           0.146, -0.073, 0.023, 0.202)
PMBIP_TERM(medium_size, size,
           0.388, 0.027, 0.124, -0.073)
PMBIP_TERM(long_size, log_size(Activity::kLong),
           -0.263, 0.018, 0.252, -0.095)
PMBIP_TERM(undone_share, (slow[Activity::kUndone] + 0.2) / (slow[Activity::kMoves] + 1),
           -0.839, 1.903, -1.201, 0.587)
PMBIP_TERM(relative_volume, std::log((mean_volume(Activity::kShort) + 0.1 * usual_volume) / (1.1 * usual_volume)),
           0.033, 0.029, 0.127, 0.035)
PMBIP_TERM(traded_share, activity.sums[Activity::kMedium][Activity::kTrades] / (activity.sums[Activity::kMedium][Activity::kBars] + 0.2),
           1.004, 0.007, 0.322, 0.223)
PMBIP_TERM(filter_scale, std::log(belief.scale + 0.002) + 2,
           -0.14, -0.044, 0.129, -0.219)
PMBIP_TERM(filter_deviation, 0.5 * std::log(std::min(belief.variance, 25.0) + 1e-4) + 2,
           0.408, -0.123, 0.299, 0.134)
PMBIP_TERM(idleness, std::log(1 + std::min(belief.idle, 50.0)),
           -0.206, 0.003, 0.001, 0.36)
PMBIP_TERM(gap_to_fair, std::log(1 + 100 * std::abs(to_fair) / spread),
           -0.036, 0.543, -0.106, -0.052)
PMBIP_TERM(fair_is_back, has_moved ? std::tanh(-2 * to_fair / last_move) : 0,
           -0.063, 0.11, 0.008, -0.134)
PMBIP_TERM(quoted, is_quoted,
           0.453, 0.649, 0.282, 0.302)
PMBIP_TERM(spread, is_quoted ? std::log(std::max(belief.ask - belief.bid, 0.0F) + 0.005) + 3.5 : 0,
           -0.201, 0.036, -0.197, 0.159)
PMBIP_TERM(rate_by_horizon, rate * reach / 2,
           -0.2, -0.157, 0.317, -0.123)
PMBIP_TERM(size_by_horizon, size * reach / 2,
           0.123, 0.154, -0.027, -0.407)
PMBIP_TERM(level_by_horizon, level * reach / 2,
           -0.222, -0.089, 0.036, -0.173)
PMBIP_TERM(event_is_passed, past_event > 0 && to_event >= 0 ? past_event / (past_event + 0.05) : 0,
           2.592, 0.386, 0.975, 1.473)
PMBIP_TERM(share_after_event, std::isnan(to_event) ? 0 : within(past_event / steps, 0, 1),
           -1.043, 0.07, -0.102, 1.692)
PMBIP_TERM(event_was_passed, to_event < 0,
           0.978, -0.519, 0.823, 1.174)
PMBIP_TERM(closing_by_pace, closing > 0 ? closing * pace / (pace + 0.03) : 0,
           3.174, 0.163, 0.869, 1.025)

// These are learnt only by a fit to one venue.
PMBIP_TERM(event_within_2, share_within(2),
           0, 0, 0, 0)
PMBIP_TERM(event_within_8, share_within(8),
           0, 0, 0, 0)
PMBIP_TERM(event_within_24, share_within(24),
           0, 0, 0, 0)
PMBIP_TERM(event_within_48, share_within(48),
           0, 0, 0, 0)
PMBIP_TERM(closing, closing,
           0, 0, 0, 0)
PMBIP_TERM(day_cosine, day * std::cos(hour),
           0, 0, 0, 0)
PMBIP_TERM(day_sine, day * std::sin(hour),
           0, 0, 0, 0)
PMBIP_TERM(half_day_cosine, half_day * std::cos(2 * hour),
           0, 0, 0, 0)
PMBIP_TERM(half_day_sine, half_day * std::sin(2 * hour),
           0, 0, 0, 0)
