"""A pool of cards: its description, deployment, controller and commands."""
