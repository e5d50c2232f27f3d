"""Reproduces the papers: their experiments, figures and claims."""
