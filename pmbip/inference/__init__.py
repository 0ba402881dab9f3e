"""The posterior: of a batch, along a history, and of live markets."""
