"""From a table to rows of time, price and volume: the plan of what its columns mean, and the checks on it."""
