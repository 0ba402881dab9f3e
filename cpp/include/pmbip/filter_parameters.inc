// Every parameter of the fair-price model. This one table makes the members of FairPriceFilter, and drives their checks,
// their learning, their saved form and the Python class. tools/fit_filter.py writes the values.
//
// PMBIP_PARAMETER(name, value, meaning, {least, greatest allowed}, what learns it, {least, greatest that it may learn})

PMBIP_PARAMETER(tick, 0.01, "The grid that prices are rounded to.", {0, 0.5}, Learner::grid)
PMBIP_PARAMETER(noise_ratio, 1.3, "Passing variance over lasting variance. Each market adjusts it as its bars arrive.",
                {1e-6, 1e4}, Learner::bars, {1e-4, 200})
PMBIP_PARAMETER(calm_scale, 0.2, "The lasting move of a calm bar, over the market's lasting scale.",
                {0.01, 10}, Learner::bars, {0.1, 1.4})
PMBIP_PARAMETER(pressure_odds, 0.35, "The odds of pressure against a calm bar, at typical volume.",
                {1e-6, 100}, Learner::bars, {1e-3, 3})
PMBIP_PARAMETER(jump_odds, 0.085, "The odds of a large lasting move.", {1e-6, 100}, Learner::bars, {2e-3, 1})
PMBIP_PARAMETER(stray_odds, 0.05, "The odds of a large move that does not last.", {1e-6, 100}, Learner::bars, {1e-4, 1})
PMBIP_PARAMETER(persistence, 0.4, "The share of pressure that is left at the next trade.",
                {0, 0.99}, Learner::bars, {0.01, 0.85})
PMBIP_PARAMETER(quote_noise, 0.07, "Multiplies noise_ratio where a tight quote backs the price.",
                {1e-6, 10}, Learner::bars, {1e-3, 2})
PMBIP_PARAMETER(time_exponent, 0.25, "Lasting variance grows as the time since the last trade, to this power.",
                {0, 1}, Learner::bars, {0.01, 1})

PMBIP_PARAMETER(noise_scale, 1, "", {1e-9, 1e6}, Learner::siblings)
PMBIP_PARAMETER(base_noise, 0.15, "", {1e-9, 1e6}, Learner::siblings)
PMBIP_PARAMETER(tail_noise, 0.15, "", {1e-9, 1e6}, Learner::siblings)
PMBIP_PARAMETER(early_noise, 0.15, "", {1e-9, 1e6}, Learner::siblings)
PMBIP_PARAMETER(common_noise, 0.1, "", {1e-9, 1e6}, Learner::siblings)

PMBIP_PARAMETER(print_scale, 0.75, "The noise in every print, over the market's passing scale.", {0.1, 3})
PMBIP_PARAMETER(step_scale, 1.37, "An ordinary lasting move, over the market's lasting scale.", {0.3, 5})
PMBIP_PARAMETER(pressure_scale, 1.56, "New pressure, over the market's passing scale.", {0.3, 5})
PMBIP_PARAMETER(shock_scale, 2.6, "A jump or a stray print, over the market's whole scale.", {1, 10})
PMBIP_PARAMETER(least_shock, 0.11, "Their least scale in log-odds, so that a quiet market can jump.", {0.01, 2})
PMBIP_PARAMETER(step_odds, 0.88, "The odds of an ordinary lasting move against a calm bar.", {0.05, 10})
PMBIP_PARAMETER(step_by_volume, 0.35, "Those odds grow as relative volume to this power.", {0, 1.5})
PMBIP_PARAMETER(pressure_by_volume, 0.15, "The same power for pressure.", {0, 1.5})
PMBIP_PARAMETER(jump_by_volume, 0.5, "The same power for a jump.", {0, 1.5})
PMBIP_PARAMETER(stray_by_volume, 0.35, "The same power for a stray print.", {-1, 1.5})
PMBIP_PARAMETER(pressure_by_noise, 0.35, "The odds of pressure grow as the noise ratio to this power.", {0, 1})
PMBIP_PARAMETER(stray_by_noise, 0.3, "The same power for a stray print.", {0, 1})
PMBIP_PARAMETER(first_scale, 0.09, "A market's scale in log-odds, before it has shown any.", {0.01, 1})
PMBIP_PARAMETER(first_deviation, 0.3, "How far the fair log-odds may lie from the first print.", {0.02, 2})
PMBIP_PARAMETER(recent_rate, 0.25, "The weight of the latest surprise in the market's recent scale.", {0.02, 0.8})
PMBIP_PARAMETER(long_run_share, 0.16, "The weight of its long-run scale, which is added to that.", {0.01, 1})
PMBIP_PARAMETER(level_exponent, 0.35, "Scales grow as 4 p (1 - p) to minus this power.", {0, 1})
PMBIP_PARAMETER(noise_rate, 0.6, "How fast a market's noise ratio follows its surprises at first.", {0, 3})
PMBIP_PARAMETER(noise_rate_decay, 0.025, "How fast that rate falls with each reading.", {0, 1})
PMBIP_PARAMETER(noise_pull, 0.025, "The pull of a market's noise ratio toward the venue's.", {0.005, 0.5})
