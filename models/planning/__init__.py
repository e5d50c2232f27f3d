"""The path planner: which alternatives of a function to mix (off-path paper, 4.2)."""
