"""The table of what the papers claim."""

import csv
from functools import cache
from typing import Literal

from pydantic import BaseModel, ConfigDict

from nictune.harness.paths import ROOT

TABLE = ROOT / "workflows" / "paper" / "claims.tsv"

Kind = Literal["prediction", "implied", "formula", "input"]


class Claim(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str
    where: str  # in the paper
    kind: Kind
    low: float | None = None  # None: the claim is a whole table
    high: float | None = None
    unit: str
    # `pair`: two separate figures. `ceiling`: anything lower is as good.
    form: Literal["range", "pair", "ceiling"] = "range"
    description: str

    @property
    def paper(self) -> str:
        return self.id.partition(".")[0]

    @property
    def figures(self) -> tuple[float, float]:
        if self.low is None or self.high is None:
            raise ValueError(f"{self.id} has no figure")
        return self.low, self.high

    @property
    def stated(self) -> str:
        if self.low is None:
            return "a table"
        joint = " and " if self.form == "pair" else " to "
        return self.with_unit(joint.join(f"{one:g}" for one in dict.fromkeys(self.figures)))

    def with_unit(self, number: str) -> str:
        return f"{number}×" if self.unit in ("ratio", "table") else f"{number} {self.unit}"


@cache
def load_claims() -> dict[str, Claim]:
    with TABLE.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    return {row["id"]: Claim.model_validate({k: v for k, v in row.items() if v}) for row in rows}


def paper_names() -> list[str]:
    return list(dict.fromkeys(claim.paper for claim in load_claims().values()))
