"""The form of a plan file."""

import math
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    WrapValidator,
    model_validator,
)

from nictune.models.planning.resources import GBPS_PER_BYTE, UNITS
from nictune.models.settings import ACCELERATORS, DMA_OPS, SIDES
from nictune.models.values import Number

VERBS = ("read", "write", "send", "atomic")
# Between two clients, a step passes the card by.
VERB_PATHS = tuple(f"{a}-{b}" for a in SIDES for b in SIDES if a != b or a == "client")
PATHS_BY_OP: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(VERBS, VERB_PATHS),
    **dict.fromkeys(DMA_OPS, ("soc-host",)),
    **dict.fromkeys((*ACCELERATORS, "compute"), SIDES),
    "load": ("soc", "host"),
}
ATOMIC_BYTES = 8
SMALLEST = 1e-9
WITHIN_BUDGET = math.inf  # the limit `budget`, whose value only the measurements tell


def _not_tiny(value: float) -> float:
    """The solver could not tell it from zero."""
    if 0 < value < SMALLEST:
        raise ValueError(f"a number must be 0, or at least {SMALLEST:g}")
    return value


def _budget_as_infinity(value: Any, validate: Callable[[Any], float]) -> float:
    return WITHIN_BUDGET if value == "budget" else validate(value)


Amount = Annotated[float, Field(ge=0, le=2**40), Number, AfterValidator(_not_tiny)]
Positive = Annotated[Amount, Field(gt=0)]
Limit = Annotated[Amount, WrapValidator(_budget_as_infinity)]
Count = Annotated[int, Field(ge=1, le=2**20), Number]
Name = Annotated[str, Field(min_length=1, max_length=64)]


def _require(what: str, name: object, known: Iterable[str]) -> None:
    names = list(known)
    if name not in names:
        near = get_close_matches(str(name).lower(), names, 1)
        hint = f"did you mean {near[0]}?" if near else f"there is: {', '.join(names)}"
        raise ValueError(f"there is no {what} {name}; {hint}")


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if isinstance(given, cls):
            return given
        if not isinstance(given, dict):
            raise ValueError(f"keys and values are needed, of: {', '.join(cls.model_fields)}")
        for key in given:
            _require("key", key, cls.model_fields)
        return given


class Step(_Part):
    op: str
    path: str  # requester first, or the one side that works
    bytes: Amount = 0  # for `load`, the span of memory
    count: Amount = 1  # for each request, on average
    core_us: Amount = 0  # of the requester, beside what the operation itself takes
    batch: Count | None = None  # in a doorbell; None is the best that was measured
    reliable: bool = True  # a datagram is not acknowledged
    waits: bool = True  # whether it adds to the request's latency

    @model_validator(mode="after")
    def _possible(self) -> Self:
        _require("op", self.op, PATHS_BY_OP)
        if self.path not in PATHS_BY_OP[self.op]:
            raise ValueError(f"the path of {self.op} is one of: {', '.join(PATHS_BY_OP[self.op])}")
        if self.op == "compute" and (self.bytes or not self.core_us):
            raise ValueError("compute takes core_us, and no bytes")
        if self.op == "atomic" and self.bytes != ATOMIC_BYTES:
            raise ValueError(f"an atomic has {ATOMIC_BYTES} bytes")
        if self.op != "compute" and self.bytes < 1:
            raise ValueError(f"{self.op} needs bytes, at least 1")
        if not self.reliable and self.op != "send":
            raise ValueError("only a send can be unreliable")
        return self

    @property
    def requester(self) -> str:
        return self.path.partition("-")[0]

    @property
    def responder(self) -> str:
        return self.path.rpartition("-")[2]

    @property
    def reversed_path(self) -> str:
        return f"{self.responder}-{self.requester}"


class Alternative(_Part):
    about: str = ""
    steps: list[Step] = Field([], max_length=64)
    uses: dict[Name, Amount] = {}
    latency_us: Amount | None = None  # beside that of its steps
    max_share: Annotated[Amount, Field(le=1)] = 1

    @model_validator(mode="after")
    def _does_something(self) -> Self:
        if not self.steps and not self.uses:
            raise ValueError("an alternative needs steps or uses")
        return self


class Plan(_Part):
    function: Name = "the function"
    request_bytes: Positive | None = None  # with it, throughput is also given in Gbit/s
    clients: Count | None = None  # machines; None is as many as were measured
    goal: Name = "throughput"
    rank_by: Name | None = None
    demand_mops: Positive | None = None
    demand_gbps: Positive | None = None
    max_latency_us: Positive | None = None
    limits: dict[Name, Limit] = {}
    capacities: dict[Name, Positive] = Field({}, max_length=64)
    alternatives: dict[Name, Alternative] = Field(min_length=1, max_length=32)

    @model_validator(mode="after")
    def _known_resources(self) -> Self:
        used = {name for one in self.alternatives.values() for name in one.uses}
        known = [*UNITS, *(name for name in self.capacities if name in used)]
        for name in (*sorted(used), *self.limits, *self.capacities):
            _require("resource", name, known)
        for criterion in (self.goal, self.criterion):
            _require("goal or resource", criterion, ["throughput", "latency", *known])
        for name, limit in self.limits.items():
            if limit == WITHIN_BUDGET and not name.startswith("host-soc."):
                raise ValueError(f"the budget is for traffic between host and soc, not for {name}")
        return self

    @model_validator(mode="after")
    def _one_demand(self) -> Self:
        if self.demand_gbps and (self.demand_mops or not self.request_bytes):
            raise ValueError("demand_gbps needs request_bytes, and no demand_mops")
        if self.goal != "throughput" and not self.wanted_mops:
            raise ValueError(f"the goal {self.goal} needs demand_mops or demand_gbps")
        return self

    @property
    def criterion(self) -> str:
        """What the greedy answer ranks by, and what breaks the linear program's ties."""
        return self.rank_by or self.goal

    @property
    def wanted_mops(self) -> float | None:
        if self.demand_gbps and self.request_bytes:
            return self.demand_gbps / (self.request_bytes * GBPS_PER_BYTE)
        return self.demand_mops

    def gbps(self, mops: float) -> float | None:
        return mops * self.request_bytes * GBPS_PER_BYTE if self.request_bytes else None
