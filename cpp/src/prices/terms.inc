// The terms of the price forecast's regressions. Outlook::terms defines the names that their formulas use, and
// tools/fit_price_forecast.py writes the coefficients. Offsets bring usual values near 0, and other small numbers keep a
// market with few bars near the usual.
//
// PMBIP_TERM(name, formula, its coefficients in the odds of a move, the odds of a return, the scale, the odds of a jump)

// clang-format off
PMBIP_TERM(constant, 1,
           2.643, -2.398, -1.478, -4.977)
PMBIP_TERM(horizon, std::log(whole_steps) - 1,
           1.038, 0.597, 0.482, 0.171)
PMBIP_TERM(short_horizon, reach,
           -0.24, 0.113, -0.026, 0.304)
PMBIP_TERM(level, level,
           -0.056, -0.216, -0.041, 0.109)
PMBIP_TERM(level_squared, square(level) / 4,
           0.061, -0.325, 0.054, 0.249)
PMBIP_TERM(tick, std::log(activity.tick() / 0.01 + 0.1),
           0.106, 0.459, 0.1, 0.978)
PMBIP_TERM(first_bar, activity.bars == 1,
           0.013, -0.016, 0.1, -0.587)
PMBIP_TERM(youth, 1 / std::sqrt(0.5 + 0.5 * activity.bars),
           -0.352, -1.751, 0.263, 1.749)
PMBIP_TERM(just_moved, activity.still_time == 0 && has_moved,
           0.642, 0.246, 0.236, -0.289)
PMBIP_TERM(stillness, std::log(1 + activity.still_time / usual_gap),
           0.451, -0.313, 0.258, 0.004)
PMBIP_TERM(short_rate, log_rate(Activity::kShort),
           0.486, -0.049, 0.126, -0.125)
PMBIP_TERM(medium_rate, rate,
           0.697, 0.143, 0.215, -0.288)
PMBIP_TERM(long_rate, log_rate(Activity::kLong),
           0.669, 0.316, -0.038, -0.384)
PMBIP_TERM(last_size, std::log(std::abs(last_move) / spread + 0.005) + 3,
           -0.148, -0.24, -0.036, -0.013)
PMBIP_TERM(short_size, log_size(Activity::kShort),
           0.155, -0.157, 0.066, 0.189)
PMBIP_TERM(medium_size, size,
           0.332, 0.066, 0.155, -0.131)
PMBIP_TERM(long_size, log_size(Activity::kLong),
           -0.261, 0.155, 0.203, -0.282)
PMBIP_TERM(undone_share, (slow[Activity::kUndone] + 0.2) / (slow[Activity::kMoves] + 1),
           -0.956, 2.128, -0.997, 0.655)
PMBIP_TERM(relative_volume, std::log((mean_volume(Activity::kShort) + 0.1 * usual_volume) / (1.1 * usual_volume)),
           0.028, 0.029, 0.125, 0.087)
PMBIP_TERM(traded_share, activity.sums[Activity::kMedium][Activity::kTrades] / (activity.sums[Activity::kMedium][Activity::kBars] + 0.2),
           0.996, 0.174, 0.129, 0.295)
PMBIP_TERM(filter_scale, std::log(belief.scale + 0.002) + 2,
           -0.176, -0.052, 0.134, -0.142)
PMBIP_TERM(filter_deviation, 0.5 * std::log(std::min(belief.variance, 25.0) + 1e-4) + 2,
           0.333, -0.135, 0.419, 0.167)
PMBIP_TERM(idleness, std::log(1 + std::min(belief.idle, 1e4)),
           -0.195, 0.07, -0.071, 0.408)
PMBIP_TERM(gap_to_fair, std::log(1 + 100 * std::abs(to_fair) / spread),
           -0.031, 0.398, -0.11, 0.005)
PMBIP_TERM(fair_is_back, has_moved ? std::tanh(-2 * to_fair / last_move) : 0,
           -0.089, 0.044, 0.012, -0.079)
PMBIP_TERM(quoted, is_quoted,
           0.217, 0.73, 0.444, 0.64)
PMBIP_TERM(spread, is_quoted ? std::log(std::max(belief.ask - belief.bid, 0.0F) + 0.005) + 3.5 : 0,
           -0.19, -0.029, -0.253, 0.013)
PMBIP_TERM(rate_by_horizon, rate * reach / 2,
           -0.221, -0.029, 0.296, -0.031)
PMBIP_TERM(size_by_horizon, size * reach / 2,
           0.169, 0.079, -0.055, -0.413)
PMBIP_TERM(level_by_horizon, level * reach / 2,
           -0.125, 0.139, 0.05, -0.047)
PMBIP_TERM(event_is_passed, past_event > 0 && to_event >= 0 ? past_event / (past_event + 0.05) : 0,
           2.394, 0.149, 0.976, 1.443)
PMBIP_TERM(share_after_event, std::isnan(to_event) ? 0 : within(past_event / steps, 0, 1),
           -0.528, -0.102, -0.077, 1.802)
PMBIP_TERM(event_was_passed, to_event < 0,
           0.435, -0.403, 0.708, 1.254)
PMBIP_TERM(closing_by_pace, closing > 0 ? closing * pace / (pace + 0.03) : 0,
           4.37, -0.1, 1.154, 0.117)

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
