"""Contracts that belong together."""
