"""What users' files of every kind ask of a number."""

from typing import Any

from pydantic import BeforeValidator


def no_truth_value(value: Any) -> Any:
    """YAML reads `no` as a truth value, which would pass for 0."""
    if isinstance(value, bool):
        raise ValueError("it must be a number, not yes or no")
    return value


Number = BeforeValidator(no_truth_value)
