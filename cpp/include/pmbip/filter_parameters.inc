// Every parameter of the fair-price model. This table makes the members of FairPriceFilter, and drives their checks,
// their learning, their saved form and the Python class. tools/fit_filter.py writes the values.
//
// PMBIP_PARAMETER(name, value, meaning, {least, greatest allowed}, what learns it, {least, greatest that it may learn})

// The venue's noise.
PMBIP_PARAMETER(tick, 0.01, "The grid that prices are rounded to.", {0, 0.5}, Learner::grid)
PMBIP_PARAMETER(noise_ratio, 0.647,
                "Passing variance over lasting variance. Each market adjusts it as its bars arrive.",
                {1e-06, 10000}, Learner::bars, {0.0001, 200})
PMBIP_PARAMETER(calm_scale, 0.318, "The lasting move of a calm bar, over the market's lasting scale.",
                {0.01, 10}, Learner::bars, {0.1, 1.4})
PMBIP_PARAMETER(pressure_odds, 0.519, "The odds of pressure against a calm bar, at typical volume.",
                {1e-06, 100}, Learner::bars, {0.001, 3})
PMBIP_PARAMETER(jump_odds, 0.0687, "The odds of a large lasting move.", {1e-06, 100}, Learner::bars, {0.02, 1})
PMBIP_PARAMETER(stray_odds, 0.0388, "The odds of a large move that does not last.",
                {1e-06, 100}, Learner::bars, {0.001, 1})
PMBIP_PARAMETER(persistence, 0.461, "The share of pressure that is left at the next trade.",
                {0, 0.99}, Learner::bars, {0.01, 0.85})
PMBIP_PARAMETER(quote_noise, 0.00757, "Multiplies noise_ratio where a tight quote backs the price.",
                {1e-06, 10}, Learner::bars, {0.001, 2})
PMBIP_PARAMETER(time_exponent, 0.199, "Lasting variance grows as the time since the last trade, to this power.",
                {0, 1}, Learner::bars, {0.01, 1})

// How far an event's contracts give way to each other. The first four make a contract's variance about a smooth shape.
PMBIP_PARAMETER(noise_scale, 0.141, "The weight in it of the contract's own variance.",
                {1e-09, 1e+06}, Learner::siblings, {0.02, 10})
PMBIP_PARAMETER(base_noise, 0.102, "The weight of the root of that variance.",
                {1e-09, 1e+06}, Learner::siblings, {0.002, 1})
PMBIP_PARAMETER(tail_noise, 0.00763, "The same near 0 and 1, where a tick is large.",
                {1e-09, 1e+06}, Learner::siblings, {0.001, 0.1})
PMBIP_PARAMETER(early_noise, 0.792, "This over the contract's count of bars is added.",
                {1e-09, 1e+06}, Learner::siblings, {0.02, 4})
PMBIP_PARAMETER(common_noise, 0.201, "The variance that every exclusive contract has in the event's total.",
                {1e-09, 1e+06}, Learner::siblings, {0.01, 0.27})
PMBIP_PARAMETER(roughness, 0.258, "How sharply a ladder's log-odds bend, for each unit of them.",
                {0.03, 2}, Learner::siblings, {0.03, 0.33})
PMBIP_PARAMETER(bracket_roughness, 0.242, "The same for brackets.", {0.03, 5}, Learner::siblings)
PMBIP_PARAMETER(bend_doubt, 0.3, "The share of each bend that is at first taken for noise.", {0, 0.9})
PMBIP_PARAMETER(long_shot_noise, 0.193, "The variance of the error that prices at the lowest tick share.",
                {0.01, 2})
PMBIP_PARAMETER(residual_noise, 0.219, "The weight in a contract's variance of the move that it has not believed.",
                {0.05, 5})
PMBIP_PARAMETER(doubt_noise, 0.256, "The weight of its doubt about whether that move was stray.", {0.05, 1})
PMBIP_PARAMETER(news_threshold, 0.859,
                "That doubt must be this many times its ordinary variance for siblings to confirm the move.",
                {0.05, 20})
PMBIP_PARAMETER(news_share, 0.516, "The share of a move that siblings must match to confirm it in full.", {0.1, 1})
PMBIP_PARAMETER(lag_scale, 1.05,
                "After this many idle bars a contract has as likely as not missed its siblings' news.", {0.2, 1.5})
PMBIP_PARAMETER(idle_noise, 0.0676, "The weight of the ordinary variance that it has missed in each.", {0.005, 5})
PMBIP_PARAMETER(news_noise, 1.31, "The weight of its siblings' latest squared move.", {1, 10})
PMBIP_PARAMETER(book_noise, 1.51, "The weight of the squared shift that would mend the event's total.", {1, 20})
PMBIP_PARAMETER(ladder_noise, 8.22, "The weight of the squared distance by which a fresher strike has passed it.",
                {1, 20})
PMBIP_PARAMETER(order_noise, 1.68, "The weight of a strike's squared distance from its place in the order.",
                {1, 10})
PMBIP_PARAMETER(correction_error, 0.515, "The error of a sibling's correction, over its size.", {0.1, 2})
PMBIP_PARAMETER(sibling_share, 0.832, "How much of the variance that siblings explain is taken from the interval.",
                {0, 1})

// Quotes.
PMBIP_PARAMETER(widest_spread, 0.226, "From this spread on, a quote bounds the price but its mid says nothing.",
                {0.12, 0.5})
PMBIP_PARAMETER(spread_scale, 0.304, "A reading's error is spread evenly over this share of its quote.", {0.2, 1.5})
PMBIP_PARAMETER(size_weight, 0.75, "How far the sizes of the quotes move the mid. At 1 it becomes the microprice.",
                {0, 1})

// The kinds of reading.
PMBIP_PARAMETER(print_scale, 0.503, "The noise in every print, over the market's passing scale.", {0.1, 3})
PMBIP_PARAMETER(step_scale, 0.858, "An ordinary lasting move, over the market's lasting scale.", {0.3, 5})
PMBIP_PARAMETER(pressure_scale, 0.831, "New pressure, over the market's passing scale.", {0.3, 5})
PMBIP_PARAMETER(shock_scale, 3.28, "A jump or a stray print, over the market's whole scale.", {1, 10})
PMBIP_PARAMETER(least_shock, 0.048, "Their least scale in log-odds, so that a quiet market can jump.", {0.01, 2})
PMBIP_PARAMETER(step_odds, 0.32, "The odds of an ordinary lasting move against a calm bar.", {0.05, 10})
PMBIP_PARAMETER(step_by_volume, 0.238, "Those odds grow as relative volume to this power.", {0, 1})
PMBIP_PARAMETER(pressure_by_volume, 0.629, "The same power for pressure.", {0, 1})
PMBIP_PARAMETER(jump_by_volume, 1.22, "The same power for a jump.", {0, 1.5})
PMBIP_PARAMETER(volume_trust, 1.12,
                "The odds of a jump against a stray print grow as relative volume to this power.", {0.85, 1.17})
PMBIP_PARAMETER(noise_by_volume, 0.248,
                "The noise ratio falls as relative volume to this power, since a heavy bar holds many trades.", {0, 1})
PMBIP_PARAMETER(noise_by_level, 0.605, "It falls as 4 p (1 - p) to this power.", {0, 1})
PMBIP_PARAMETER(stray_by_gap, 0.536,
                "The odds of a stray print fall as the time since the last trade to this power.", {0, 1})
PMBIP_PARAMETER(stray_by_noise, 0.258, "They grow as the noise ratio to this power.", {0, 0.45})
PMBIP_PARAMETER(pressure_by_noise, 0.509, "The same power for pressure.", {0, 1})
PMBIP_PARAMETER(stray_reach, 2.48, "A stray print counts as a move of at most this many ordinary ones.", {1.5, 4})

// How each market adapts.
PMBIP_PARAMETER(first_scale, 0.12, "A market's scale in log-odds, before it has shown any.", {0.01, 1})
PMBIP_PARAMETER(first_deviation, 0.221, "How far the fair log-odds may lie from the first print.", {0.02, 2})
PMBIP_PARAMETER(recent_rate, 0.141, "The weight of the latest surprise in the market's recent scale.", {0.1, 0.8})
PMBIP_PARAMETER(long_run_share, 0.66, "The weight of its long-run scale, which is added to that.", {0.01, 1})
PMBIP_PARAMETER(level_exponent, 0.292, "Scales fall as 4 p (1 - p) to this power.", {0, 1})
PMBIP_PARAMETER(news_memory, 0.345, "The share of a squared move that still counts as news at the next reading.",
                {0, 0.9})
PMBIP_PARAMETER(noise_rate, 1.49, "How fast a market's noise ratio follows its surprises at first.", {0, 3})
PMBIP_PARAMETER(noise_rate_decay, 0.527, "How fast that rate falls with each reading.", {0, 1})
PMBIP_PARAMETER(noise_pull, 0.114, "The pull of a market's noise ratio toward the venue's.", {0.06, 0.5})
