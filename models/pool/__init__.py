"""Sizing pipelines, and placing their replicas on a pool of cards (Meili, 5.1 and 6)."""
