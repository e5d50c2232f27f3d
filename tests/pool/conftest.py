from builds import programs  # noqa: F401
