"""Learning from resolved markets."""
