"""What a reproduction was asked for, and its files."""

from pathlib import Path

from pydantic import BaseModel, ConfigDict

from nictune.harness.folder import REPORT

CLAIMS = "claims.csv"
POINTS = "points.csv"
SENSITIVITY = "sensitivity.csv"
FIGURES = "figures"
RESULTS = (CLAIMS, POINTS, SENSITIVITY, FIGURES, REPORT)
REQUEST = "reproduction.json"


class Request(BaseModel):
    """Only the same request resumes a reproduction."""

    model_config = ConfigDict(extra="forbid")

    testbed: str | None  # None: the papers' own cards, simulated
    card: str | None
    paper: str | None
    quick: bool
    sensitivity: bool
    install: bool
    seed: int
    identity: str  # of the cards and the programs


def run_path(journal: Path, paper: str, experiment: str, card: str) -> Path:
    return journal / "runs" / paper / experiment / f"{card}.json"


def variants_path(journal: Path, paper: str, parameter: str) -> Path:
    return journal / "variants" / paper / f"{parameter}.json"
