"""Describing a model, and drawing markets from it."""
