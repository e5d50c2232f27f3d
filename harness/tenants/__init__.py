"""Tenants that share a card (FairNIC)."""
