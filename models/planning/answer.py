"""What the planner says."""

from pydantic import BaseModel


class Option(BaseModel):
    """An alternative on its own."""

    about: str = ""
    left_out: str = ""  # why it can take no requests
    mops: float | None = None
    gbps: float | None = None
    latency_us: float | None = None
    binds: str = ""
    uses: dict[str, float] = {}  # for each request, in the units of a plan file


class Mix(BaseModel):
    shares: dict[str, float]
    mops: float
    gbps: float | None
    latency_us: float | None  # the mean over the mix, with no queueing
    binds: list[str]  # the resources that are full
    lower_bound: bool  # one of those may hold more than was measured
    loads: dict[str, float]


class Resource(BaseModel):
    unit: str
    capacity: float | None  # None: it was not measured, and is taken to be enough
    lower_bound: bool = False
    evidence: str


class Answer(BaseModel):
    function: str
    source: str
    goal: str
    rank_by: str
    unmet: str  # why no mix meets the goal, in which case `best` is the nearest
    best: Mix
    greedy: Mix
    alternatives: dict[str, Option]
    resources: dict[str, Resource]
    host_soc_budget_gbps: float | None
    notes: list[str]
