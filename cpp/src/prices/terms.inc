// The terms of the price forecast's regressions. Outlook::terms defines the names that their formulas use, and
// tools/fit_price_forecast.py writes the coefficients. Offsets bring usual values near 0, and other small numbers keep a
// market with few bars near the usual.
//
// PMBIP_TERM(name, formula, its coefficients in the odds of a move, the odds of a return, the scale, the odds of a jump)

// clang-format off
PMBIP_TERM(constant, 1,
           2.478, -2.592, -1.846, -4.744)
PMBIP_TERM(horizon, std::log(whole_steps) - 1,
           1.067, 0.538, 0.567, 0.169)
PMBIP_TERM(short_horizon, reach,
           -0.267, 0.003, -0.115, 0.283)
PMBIP_TERM(level, level,
           -0.046, -0.223, -0.104, 0.188)
PMBIP_TERM(level_squared, square(level) / 4,
           0.036, -0.088, 0.017, 0.329)
PMBIP_TERM(tick, std::log(activity.tick() / 0.01 + 0.1),
           0.05, 0.603, 0.094, 0.882)
PMBIP_TERM(first_bar, activity.bars == 1,
           -0.057, -0.033, 0.2, -0.402)
PMBIP_TERM(youth, 1 / std::sqrt(0.5 + 0.5 * activity.bars),
           -0.335, -1.191, 0.544, 1.625)
PMBIP_TERM(just_moved, activity.still_time == 0 && has_moved,
           0.585, 0.22, 0.234, -0.109)
PMBIP_TERM(stillness, std::log(1 + activity.still_time / usual_gap),
           0.455, -0.428, 0.219, 0.031)
PMBIP_TERM(short_rate, log_rate(Activity::kShort),
           0.458, -0.132, 0.082, -0.069)
PMBIP_TERM(medium_rate, rate,
           0.744, 0.15, 0.156, -0.28)
PMBIP_TERM(long_rate, log_rate(Activity::kLong),
           0.617, 0.242, -0.086, -0.319)
PMBIP_TERM(last_size, std::log(std::abs(last_move) / spread + 0.005) + 3,
           -0.168, -0.377, 0.016, -0.047)
PMBIP_TERM(short_size, log_size(Activity::kShort),
           0.145, -0.069, 0.022, 0.207)
PMBIP_TERM(medium_size, size,
           0.403, 0.021, 0.121, -0.072)
PMBIP_TERM(long_size, log_size(Activity::kLong),
           -0.274, 0.014, 0.249, -0.106)
PMBIP_TERM(undone_share, (slow[Activity::kUndone] + 0.2) / (slow[Activity::kMoves] + 1),
           -0.837, 1.898, -1.197, 0.581)
PMBIP_TERM(relative_volume, std::log((mean_volume(Activity::kShort) + 0.1 * usual_volume) / (1.1 * usual_volume)),
           0.031, 0.033, 0.128, 0.047)
PMBIP_TERM(traded_share, activity.sums[Activity::kMedium][Activity::kTrades] / (activity.sums[Activity::kMedium][Activity::kBars] + 0.2),
           1.019, 0.002, 0.313, 0.223)
PMBIP_TERM(filter_scale, std::log(belief.scale + 0.002) + 2,
           -0.146, -0.043, 0.136, -0.216)
PMBIP_TERM(filter_deviation, 0.5 * std::log(std::min(belief.variance, 25.0) + 1e-4) + 2,
           0.436, -0.12, 0.295, 0.136)
PMBIP_TERM(idleness, std::log(1 + std::min(belief.idle, 1e4)),
           -0.246, 0.01, -0.004, 0.332)
PMBIP_TERM(gap_to_fair, std::log(1 + 100 * std::abs(to_fair) / spread),
           -0.044, 0.545, -0.105, -0.051)
PMBIP_TERM(fair_is_back, has_moved ? std::tanh(-2 * to_fair / last_move) : 0,
           -0.06, 0.109, 0.007, -0.133)
PMBIP_TERM(quoted, is_quoted,
           0.485, 0.651, 0.274, 0.303)
PMBIP_TERM(spread, is_quoted ? std::log(std::max(belief.ask - belief.bid, 0.0F) + 0.005) + 3.5 : 0,
           -0.201, 0.035, -0.198, 0.165)
PMBIP_TERM(rate_by_horizon, rate * reach / 2,
           -0.207, -0.16, 0.316, -0.119)
PMBIP_TERM(size_by_horizon, size * reach / 2,
           0.128, 0.153, -0.029, -0.401)
PMBIP_TERM(level_by_horizon, level * reach / 2,
           -0.225, -0.095, 0.035, -0.173)
PMBIP_TERM(event_is_passed, past_event > 0 && to_event >= 0 ? past_event / (past_event + 0.05) : 0,
           2.555, 0.367, 0.973, 1.474)
PMBIP_TERM(share_after_event, std::isnan(to_event) ? 0 : within(past_event / steps, 0, 1),
           -1.015, 0.067, -0.102, 1.683)
PMBIP_TERM(event_was_passed, to_event < 0,
           0.955, -0.52, 0.821, 1.175)
PMBIP_TERM(closing_by_pace, closing > 0 ? closing * pace / (pace + 0.03) : 0,
           3.231, 0.141, 0.872, 0.992)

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
