// The terms of the price forecast's regressions. Outlook::terms defines the names that their formulas use, and
// tools/fit_price_forecast.py writes the coefficients. Offsets bring usual values near 0, and other small numbers keep a
// market with few bars near the usual.
//
// PMBIP_TERM(name, formula, its coefficients in the odds of a move, the odds of a return, the scale, the odds of a jump)

// clang-format off
PMBIP_TERM(constant, 1,
           2.246, -2.015, -2.585, -0.537)
PMBIP_TERM(horizon, std::log(whole_steps) - 1,
           1.027, 0.495, 0.554, -0.063)
PMBIP_TERM(short_horizon, reach,
           -0.149, 0.035, -0.085, -0.022)
PMBIP_TERM(level, level,
           -0.087, -0.519, 0.267, -0.913)
PMBIP_TERM(level_squared, square(level) / 4,
           -0.215, -0.585, 0.13, 0.246)
PMBIP_TERM(tick, std::log(activity.tick() / 0.01 + 0.1),
           0.093, 0.602, -0.057, 0.319)
PMBIP_TERM(first_bar, activity.bars == 1,
           0.241, 0.028, 1.065, -6.514)
PMBIP_TERM(youth, 1 / std::sqrt(0.5 + 0.5 * activity.bars),
           -1.117, -1.619, 0.031, 2.46)
PMBIP_TERM(just_moved, activity.still_time == 0 && has_moved,
           0.561, 0.243, 0.064, 0.85)
PMBIP_TERM(stillness, std::log(1 + activity.still_time / usual_gap),
           0.372, -0.4, 0.125, 0.82)
PMBIP_TERM(short_rate, log_rate(Activity::kShort),
           0.457, 0.071, 0.11, 0.452)
PMBIP_TERM(medium_rate, rate,
           0.513, 0.205, -0.093, 0.483)
PMBIP_TERM(long_rate, log_rate(Activity::kLong),
           0.637, 0.306, -0.037, 0.619)
PMBIP_TERM(last_size, std::log(std::abs(last_move) / spread + 0.005) + 3,
           -0.248, -0.35, -0.016, -0.245)
PMBIP_TERM(short_size, log_size(Activity::kShort),
           0.2, 0.049, 0.039, 0.44)
PMBIP_TERM(medium_size, size,
           0.342, 0.167, -0.18, 0.765)
PMBIP_TERM(long_size, log_size(Activity::kLong),
           -0.2, 0.047, 0.314, 0.39)
PMBIP_TERM(undone_share, (slow[Activity::kUndone] + 0.2) / (slow[Activity::kMoves] + 1),
           -0.867, 1.801, 0.166, -3.03)
PMBIP_TERM(relative_volume, std::log((mean_volume(Activity::kShort) + 0.1 * usual_volume) / (1.1 * usual_volume)),
           -0.004, -0.04, 0.076, -0.098)
PMBIP_TERM(traded_share, activity.sums[Activity::kMedium][Activity::kTrades] / (activity.sums[Activity::kMedium][Activity::kBars] + 0.2),
           0.858, 0.379, 0.197, 0.286)
PMBIP_TERM(filter_scale, std::log(belief.scale + 0.002) + 2,
           -0.003, -0.093, 0.077, 0.37)
PMBIP_TERM(filter_deviation, 0.5 * std::log(std::min(belief.variance, 25.0) + 1e-4) + 2,
           0.198, -0.057, 0.465, -0.75)
PMBIP_TERM(idleness, std::log(1 + std::min(belief.idle, 1e4)),
           -0.245, 0.107, -0.033, -0.273)
PMBIP_TERM(gap_to_fair, std::log(1 + 100 * std::abs(to_fair) / spread),
           0.043, 0.446, -0.006, 0.115)
PMBIP_TERM(fair_is_back, has_moved ? std::tanh(-2 * to_fair / last_move) : 0,
           0.01, 0.263, -0.008, -0.046)
PMBIP_TERM(quoted, is_quoted,
           -0.2, 0.472, 0.502, -2.036)
PMBIP_TERM(spread, is_quoted ? std::log(std::max(belief.ask - belief.bid, 0.0F) + 0.005) + 3.5 : 0,
           -0.163, -0.098, -0.189, -0.027)
PMBIP_TERM(rate_by_horizon, rate * reach / 2,
           -0.177, -0.159, 0.271, -0.391)
PMBIP_TERM(size_by_horizon, size * reach / 2,
           0.364, 0.544, -0.048, -0.384)
PMBIP_TERM(level_by_horizon, level * reach / 2,
           -0.052, -0.146, 0.039, 0.06)
PMBIP_TERM(event_within_2, share_within(2),
           1.053, 0.355, 0.759, -6.029)
PMBIP_TERM(event_within_8, share_within(8),
           -0.041, -0.048, -0.04, -0.772)
PMBIP_TERM(event_within_24, share_within(24),
           0.379, 0.405, -0.007, 1.459)
PMBIP_TERM(event_within_48, share_within(48),
           0.601, 0.154, -0.009, 4.14)
PMBIP_TERM(event_is_passed, past_event > 0 && to_event >= 0 ? past_event / (past_event + 0.05) : 0,
           1.937, 0.928, 0.61, 1.821)
PMBIP_TERM(share_after_event, std::isnan(to_event) ? 0 : within(past_event / steps, 0, 1),
           0.279, -0.26, 0.932, -2.559)
PMBIP_TERM(event_was_passed, to_event < 0,
           0.203, -0.055, 0.906, 0.148)
PMBIP_TERM(closing, closing,
           1.099, 1.656, -0.002, -2.68)
PMBIP_TERM(closing_by_pace, closing > 0 ? closing * pace / (pace + 0.03) : 0,
           0.892, -1.903, 0.54, 7.111)
PMBIP_TERM(day_cosine, day * std::cos(hour),
           0, 0, 0, 0)
PMBIP_TERM(day_sine, day * std::sin(hour),
           0, 0, 0, 0)
PMBIP_TERM(half_day_cosine, half_day * std::cos(2 * hour),
           0, 0, 0, 0)
PMBIP_TERM(half_day_sine, half_day * std::sin(2 * hour),
           0, 0, 0, 0)
