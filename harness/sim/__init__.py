"""Simulated cards: their files, and running jobs on them."""
