"""The desired state that a pool's controller keeps in pool.json."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

from nictune.harness.tenants.values import Entry
from nictune.models.values import Number

ENTRY = "entry"  # the node where traffic comes and goes

Place = tuple[int, int]  # a card's number, and a core


class Sizes(Entry):
    sizing: Literal["least", "paper"] = "least"
    # Of any resource, that a plan uses at most. The rest is for uneven flows and for bursts.
    load_percent: Annotated[int, Number, Field(ge=1, le=100)] = 80

    @property
    def load(self) -> float:
        return self.load_percent / 100


class Settings(Sizes):
    failover_ms: Annotated[int, Number, Field(ge=20, le=600_000)] = 200
    backup_ms: Annotated[int, Number, Field(ge=5, le=60_000)] = 100
    lease_s: Annotated[int, Number, Field(ge=10, le=86_400)] = 600


class CardState(BaseModel):
    """A rate of None has no limit of its own."""

    name: str
    cores: int  # the first is the orchestrator's
    gbps: float | None
    engines: dict[str, float | None]
    tuned_on: str | None = None  # a fingerprint
    tuned_source: str | None = None


class Node(BaseModel):
    name: str
    host: str  # in Ansible
    description: dict[str, Any]  # for its apps, without their folders
    tuning: str | None = None
    token: str = ""  # in the names of its agent's folders
    address: str = ""  # of its agent


class StageCost(BaseModel):
    name: str
    engine: str | None
    ns: float = Field(gt=0, allow_inf_nan=False)


class Profile(BaseModel):
    """What a packet of that size takes of a core."""

    source: str
    size: int = Field(gt=0)
    stages: list[StageCost] = Field(min_length=1, max_length=8)
    orchestrator_ns: float = Field(gt=0, allow_inf_nan=False)
    entry_ns: float = Field(gt=0, allow_inf_nan=False)


class AppState(BaseModel):
    name: str
    seed: int  # new for each submission
    is_own: bool
    task: dict[str, Any]
    target_gbps: float
    profile: Profile | None = None  # None while it is being profiled

    placed_gbps: float = 0  # less than the target after a shortage
    shortage: str | None = None
    method: str = ""
    places: list[list[Place]] = []  # by stage
    down: list[int] = []
    plan: int = 0  # the number of the last
    term: int = 0  # how often its entry has started
    is_over: bool = False  # its capture has ended

    @property
    def label(self) -> str:
        """On the nodes."""
        return f"{self.name}-{self.seed:08x}"


class PoolState(BaseModel):
    testbed: str
    source: str
    settings: Settings
    cards: list[CardState]
    nodes: list[Node]  # those of the cards, and then the entry
    # Below 1 where they share this computer's CPUs: what a card's core, and the entry, get of one.
    core_share: float = 1
    entry_share: float = 1
    apps: dict[str, AppState] = {}
