"""testbed.json: what was measured on, and what could not be."""

from typing import Any

from pydantic import BaseModel


class Missing(BaseModel):
    probe: str
    op: str
    mode: str = ""
    reason: str


class Problem(BaseModel):
    """A warning of the doctor's."""

    node: str
    check: str
    severity: str
    problem: str
    fix: str


class Description(BaseModel):
    name: str
    source: str
    fingerprint: str
    measured_at: str
    version: str  # of nictune
    seed: int
    quick: bool
    nodes: dict[str, dict[str, Any]]  # by role, as each node describes itself
    settings: dict[str, float]  # of the measurement loop
    missing: list[Missing]
    problems: list[Problem] = []
