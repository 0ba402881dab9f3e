// The terms of the price forecast's regressions. Outlook::terms defines the names that their formulas use, and
// tools/fit_price_forecast.py writes the coefficients. Offsets bring usual values near 0, and other small numbers keep a
// market with few bars near the usual.
//
// PMBIP_TERM(name, formula, its coefficients in the odds of a move, the odds of a return, the scale, the odds of a jump)

// clang-format off
PMBIP_TERM(constant, 1,
           2.004, -2.555, -1.861, -3.857)
PMBIP_TERM(horizon, std::log(whole_steps) - 1,
           0.846, 0.652, -0.056, 0.122)
PMBIP_TERM(short_horizon, reach,
           -0.13, 0.018, 0.326, 0.236)
PMBIP_TERM(level, level,
           0.079, -0.243, -0.127, 0.218)
PMBIP_TERM(level_squared, square(level) / 4,
           0.019, -0.401, -0.047, -0.004)
PMBIP_TERM(tick, std::log(activity.tick() / 0.01 + 0.1),
           0.224, 0.424, 0.007, 0.233)
PMBIP_TERM(first_bar, activity.bars == 1,
           -0.118, -0.011, 0.026, -0.669)
PMBIP_TERM(youth, 1 / std::sqrt(0.5 + 0.5 * activity.bars),
           1.306, -0.427, 0.729, 1.586)
PMBIP_TERM(just_moved, activity.still_time == 0 && has_moved,
           0.176, 0.248, 0.008, -0.047)
PMBIP_TERM(stillness, std::log(1 + std::min(activity.still_time / usual_gap, 50.0)),
           -0.101, -0.26, -0.05, -0.014)
PMBIP_TERM(short_rate, log_rate(Activity::kShort),
           0.108, 0.008, -0.027, -0.16)
PMBIP_TERM(medium_rate, rate,
           0.816, 0.087, 0.02, -0.131)
PMBIP_TERM(medium_rate_squared, square(std::max(rate, -5.0)) / 4,
           0.526, -0.125, 0.097, 0.123)
PMBIP_TERM(long_rate, log_rate(Activity::kLong),
           0.468, 0.262, -0.177, -0.098)
PMBIP_TERM(longest_rate, std::log(longest_rate) + 1,
           -0.138, 0.1, -0.042, -0.071)
PMBIP_TERM(sparseness, std::log(1 + 0.02 / longest_rate),
           -0.999, -0.434, -0.105, 0.108)
PMBIP_TERM(restlessness, square(restless),
           3.225, 0.026, 0.38, 0.858)
PMBIP_TERM(off_grid, is_off_grid,
           -0.077, -0.471, -0.61, -0.52)
PMBIP_TERM(restless_off_grid, is_off_grid ? restless : 0,
           0.71, 0.364, 0.315, 0.978)
PMBIP_TERM(expected_moves, std::log(1 + longest_rate * whole_steps) - 1,
           0.568, 0.05, 0.338, 0.146)
PMBIP_TERM(last_size, std::log(std::abs(last_move) / spread + 0.005) + 3,
           -0.198, -0.162, 0.009, -0.091)
PMBIP_TERM(short_size, log_size(Activity::kShort),
           0.233, -0.082, 0.051, 0.023)
PMBIP_TERM(medium_size, size,
           0.175, -0.185, 0.083, 0.127)
PMBIP_TERM(long_size, log_size(Activity::kLong),
           -0.057, 0.091, 0.105, 0.004)
PMBIP_TERM(longest_size, log_size(Activity::kLongest),
           0.135, -0.024, 0.063, 0.151)
PMBIP_TERM(undone_share, (slow(Activity::kUndone) + 0.2) / (slow(Activity::kMoves) + 1),
           -0.482, 1.781, -0.953, 0.02)
PMBIP_TERM(relative_volume, std::log((mean_volume(Activity::kShort) + 0.1 * usual_volume) / (1.1 * usual_volume)),
           0.106, -0.012, 0.11, 0.227)
PMBIP_TERM(traded_share, activity.sums[Activity::kTrades][Activity::kMedium] / (activity.sums[Activity::kBars][Activity::kMedium] + 0.2),
           0.178, -0.023, 0.121, 0.718)
PMBIP_TERM(filter_scale, std::log(belief.scale + 0.002) + 2,
           -0.205, -0.174, 0.154, -0.194)
PMBIP_TERM(filter_deviation, 0.5 * std::log(std::min(belief.variance, 25.0) + 1e-4) + 2,
           0.142, -0.128, 0.351, 0.073)
PMBIP_TERM(idleness, std::log(1 + std::min(belief.idle, 50.0)),
           0.088, -0.009, -0.058, 0.185)
PMBIP_TERM(gap_to_fair, std::log(1 + 100 * std::abs(to_fair) / spread),
           0.057, 0.452, -0.047, -0.382)
PMBIP_TERM(fair_is_back, has_moved ? std::tanh(-2 * to_fair / last_move) : 0,
           -0.033, 0.249, 0.005, -0.157)
PMBIP_TERM(quoted, is_quoted,
           0.06, 0.426, 0.41, -0.119)
PMBIP_TERM(spread, is_quoted ? std::log(std::max(belief.ask - belief.bid, 0.0F) + 0.005) + 3.5 : 0,
           -0.179, -0.183, -0.232, 0.098)
PMBIP_TERM(rate_by_horizon, rate * reach / 2,
           -0.126, -0.032, 0.163, -0.075)
PMBIP_TERM(size_by_horizon, size * reach / 2,
           0.123, 0.427, 0.073, -0.378)
PMBIP_TERM(level_by_horizon, level * reach / 2,
           0.011, -0.117, 0.068, -0.045)
PMBIP_TERM(share_of_life, to_event > 0 ? activity.bars / (activity.bars + to_event) - 0.5 : 0,
           2.425, 0.374, 0.881, 0.761)
PMBIP_TERM(event_is_passed, past_event > 0 && to_event >= 0 ? past_event / (past_event + 0.05) : 0,
           2.404, 0.466, 0.842, 1.606)
PMBIP_TERM(share_after_event, std::isnan(to_event) ? 0 : within(past_event / steps, 0, 1),
           -0.521, 0.162, -0.021, 0.874)
PMBIP_TERM(event_was_passed, to_event < 0,
           0.85, -0.086, 0.939, 0.785)
PMBIP_TERM(closing_by_pace, closing > 0 ? closing * pace / (pace + 0.03) : 0,
           4.985, 0.852, 0.903, 0.192)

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
