"""Parquet that is larger than memory, a batch of whole markets and events at a time."""
