"""From the name of a testbed to its nodes."""
