"""From the rows of every file to one history a market."""
