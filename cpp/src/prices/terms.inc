// The terms of the price forecast's regressions. Outlook::terms defines the names that their formulas use, and
// tools/fit_price_forecast.py writes the coefficients. Offsets bring usual values near 0, and other small numbers keep a
// market with few bars near the usual.
//
// PMBIP_TERM(name, formula, its coefficients in the odds of a move, the odds of a return, the scale, the odds of a jump)

// clang-format off
PMBIP_TERM(constant, 1,
           2.446, -2.478, -1.526, -3.432)
PMBIP_TERM(horizon, std::log(whole_steps) - 1,
           0.661, 0.663, -0.182, 0.093)
PMBIP_TERM(short_horizon, reach,
           -0.197, 0.045, 0.297, 0.21)
PMBIP_TERM(level, level,
           -0.029, -0.212, -0.124, 0.247)
PMBIP_TERM(level_squared, square(level) / 4,
           0.073, -0.216, -0.019, 0.098)
PMBIP_TERM(tick, std::log(activity.tick() / 0.01 + 0.1),
           0.096, 0.56, 0.118, 0.197)
PMBIP_TERM(first_bar, activity.bars == 1,
           -0.229, 0, 0.317, -0.415)
PMBIP_TERM(youth, 1 / std::sqrt(0.5 + 0.5 * activity.bars),
           0.063, -1.025, 0.303, 1.782)
PMBIP_TERM(just_moved, activity.still_time == 0 && has_moved,
           0.658, 0.304, 0.134, 0.085)
PMBIP_TERM(stillness, std::log(1 + std::min(activity.still_time / usual_gap, 50.0)),
           0.463, -0.326, 0.157, 0.03)
PMBIP_TERM(short_rate, log_rate(Activity::kShort),
           0.485, -0.06, 0.072, -0.092)
PMBIP_TERM(medium_rate, rate,
           0.678, 0.213, 0.116, -0.134)
PMBIP_TERM(long_rate, log_rate(Activity::kLong),
           0.542, 0.256, -0.035, -0.109)
PMBIP_TERM(longest_rate, std::log(longest_rate) + 1,
           -0.129, 0.086, -0.232, -0.071)
PMBIP_TERM(sparseness, std::log(1 + 0.02 / longest_rate),
           -0.833, -0.43, -0.121, 0.109)
PMBIP_TERM(expected_moves, std::log(1 + longest_rate * whole_steps) - 1,
           0.727, 0.17, 0.526, 0.096)
PMBIP_TERM(last_size, std::log(std::abs(last_move) / spread + 0.005) + 3,
           -0.202, -0.261, 0.007, -0.067)
PMBIP_TERM(short_size, log_size(Activity::kShort),
           0.156, 0.056, 0.028, -0.024)
PMBIP_TERM(medium_size, size,
           0.253, -0.091, 0.17, -0.052)
PMBIP_TERM(long_size, log_size(Activity::kLong),
           -0.068, 0.064, 0.121, 0.07)
PMBIP_TERM(longest_size, log_size(Activity::kLongest),
           0.103, 0.081, 0.091, 0.115)
PMBIP_TERM(undone_share, (slow[Activity::kUndone] + 0.2) / (slow[Activity::kMoves] + 1),
           -1.358, 2.152, -1.056, -0.306)
PMBIP_TERM(relative_volume, std::log((mean_volume(Activity::kShort) + 0.1 * usual_volume) / (1.1 * usual_volume)),
           0.083, -0.015, 0.108, 0.263)
PMBIP_TERM(traded_share, activity.sums[Activity::kMedium][Activity::kTrades] / (activity.sums[Activity::kMedium][Activity::kBars] + 0.2),
           0.999, -0.04, 0.166, 0.897)
PMBIP_TERM(filter_scale, std::log(belief.scale + 0.002) + 2,
           -0.273, -0.134, 0.138, -0.212)
PMBIP_TERM(filter_deviation, 0.5 * std::log(std::min(belief.variance, 25.0) + 1e-4) + 2,
           0.27, -0.118, 0.305, 0.115)
PMBIP_TERM(idleness, std::log(1 + std::min(belief.idle, 50.0)),
           -0.101, 0.038, -0.078, 0.238)
PMBIP_TERM(gap_to_fair, std::log(1 + 100 * std::abs(to_fair) / spread),
           0.065, 0.381, -0.08, -0.284)
PMBIP_TERM(fair_is_back, has_moved ? std::tanh(-2 * to_fair / last_move) : 0,
           -0.084, 0.144, 0.003, -0.241)
PMBIP_TERM(quoted, is_quoted,
           0.377, 0.713, 0.295, -0.194)
PMBIP_TERM(spread, is_quoted ? std::log(std::max(belief.ask - belief.bid, 0.0F) + 0.005) + 3.5 : 0,
           -0.148, -0.188, -0.223, 0.036)
PMBIP_TERM(rate_by_horizon, rate * reach / 2,
           -0.321, 0.025, 0.096, -0.048)
PMBIP_TERM(size_by_horizon, size * reach / 2,
           0.142, 0.503, 0.008, -0.169)
PMBIP_TERM(level_by_horizon, level * reach / 2,
           -0.048, -0.075, 0.034, -0.039)
PMBIP_TERM(event_is_passed, past_event > 0 && to_event >= 0 ? past_event / (past_event + 0.05) : 0,
           2.706, 0.751, 1.096, 1.514)
PMBIP_TERM(share_after_event, std::isnan(to_event) ? 0 : within(past_event / steps, 0, 1),
           -1.314, 0.026, -0.122, 0.768)
PMBIP_TERM(event_was_passed, to_event < 0,
           1.037, -0.496, 0.873, 0.829)
PMBIP_TERM(closing_by_pace, closing > 0 ? closing * pace / (pace + 0.03) : 0,
           4.101, 0.571, 0.838, 0.674)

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
