"""What a tenant can run: each app's options, and what it needs of the card."""

import math
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from nictune.harness.tenants.values import (
    MIB,
    Entry,
    FrameBytes,
    Percent,
    Port,
    SizeBytes,
    one_or_several,
)
from nictune.harness.tenants.vswitch import MAX_RULES, OUTPUT, Rule
from nictune.models.settings import RATIONED
from nictune.models.values import Number

# Requests in flight for each core. The second is more than both of its queues hold.
DEPTH, FLOOD_DEPTH = 128, 768
RUNTIMES_OPTIONS = (
    *("core", "cores", "threads", "soc_threads", "host_threads", "shared_cores", "scheduler"),
    *("placement", "settings", "servers", "server", "lanes", "host_only"),
)
KV_UDP_PORT = 11211
KV_ITEM_OVERHEAD_BYTES = 64
KV_MAX_JOINED_BYTES = 1700  # with its key and headers, a value must fit a packet to the card


class Load(Entry):
    """Without a rate, as much as the tenant answers."""

    rate: Annotated[float, Number, Field(ge=1, le=30_000_000)] | None = None
    flood: bool = False
    size: FrameBytes = 256
    ports: Annotated[
        tuple[Port, ...], BeforeValidator(one_or_several), Field(min_length=1, max_length=8)
    ] = (9,)

    def pace(self, cores: int) -> dict[str, Any]:
        depth = cores * (FLOOD_DEPTH if self.flood else DEPTH)
        return {"rate_per_s": self.rate} if self.rate else {"depth": depth}

    def entry(self, cores: int) -> dict[str, Any]:
        return self.pace(cores) | {"size": self.size, "ports": list(self.ports)}


class KvLoad(Load):
    size: Annotated[int, Number, Field(ge=8, le=1354)] = 1024  # of a value
    keys: Annotated[int, Number, Field(ge=1, le=2**20)] = 1024
    hot_keys: Annotated[int, Number, Field(ge=1, le=2**20)] | None = None
    hot_percent: Percent = 95
    set_percent: Percent = 5

    def entry(self, cores: int) -> dict[str, Any]:
        hot_keys = min(self.hot_keys or self.keys, self.keys)
        counts = {"keys": math.ceil(self.keys / cores), "hot_keys": math.ceil(hot_keys / cores)}
        mix = {"hot_percent": self.hot_percent, "set_percent": self.set_percent}
        return self.pace(cores) | counts | mix | {"value_bytes": self.size}


class Options(Entry):
    load_kind: ClassVar[type[Load]] = Load
    usual_load: ClassVar[dict[str, Any] | Literal["none"]] = {}
    usual_memory_bytes: ClassVar[int] = 16 * MIB
    first_port: ClassVar[int] = 0

    @property
    def engines(self) -> list[str]:
        return []

    @property
    def has_host(self) -> bool:
        return False

    @property
    def classes_used(self) -> int:
        return 1

    def entry(self, cores: int, load: Load | None) -> dict[str, Any]:
        """The task of each of its cores."""
        return self.model_dump()


class Vswitch(Options):
    rules: tuple[Rule, ...] = Field((Rule(actions=("swap", "output")),), max_length=MAX_RULES)
    blocking: bool = False

    def _uses(self, action: str) -> bool:
        return any(action in rule.actions for rule in self.rules)

    @property
    def engines(self) -> list[str]:
        return ["deflate"] * self._uses("compress") + ["inflate"] * self._uses("decompress")

    @property
    def has_host(self) -> bool:
        return self._uses("host")

    @property
    def classes_used(self) -> int:
        return 1 + max([0, *(step - OUTPUT for rule in self.rules for step in rule.steps)])

    def entry(self, cores: int, load: Load | None) -> dict[str, Any]:
        rules = [{"ranges": rule.match.ranges(), "actions": rule.steps} for rule in self.rules]
        return {"rules": rules, "blocking": self.blocking}


class Kv(Options):
    load_kind = KvLoad
    first_port = KV_UDP_PORT
    store: Annotated[SizeBytes, Field(le=2**34)] = 64 * MIB

    @property
    def has_host(self) -> bool:
        return True

    def entry(self, cores: int, load: Load | None) -> dict[str, Any]:
        """The load's keys are all there from the start, so the store has room for them."""
        sample = load.entry(cores) if load else {"keys": 0, "value_bytes": 8}
        sample_bytes = 2 * sample["keys"] * (sample["value_bytes"] + KV_ITEM_OVERHEAD_BYTES)
        return {
            **{name: sample[name] for name in ("keys", "value_bytes")},
            "store_mib": max(4, math.ceil(max(self.store / cores, sample_bytes) / MIB)),
            "hot_kib": 16,  # the tenant's memory takes its place
            "max_joined_bytes": KV_MAX_JOINED_BYTES,
        }


class Antagonist(Options):
    usual_load: ClassVar[dict[str, Any] | Literal["none"]] = {"flood": True, "size": 64}


class CoreHog(Antagonist):
    work_ns: Annotated[int, Number, Field(ge=0, le=10**8)] = 20_000


class LargePackets(Antagonist):
    bytes: FrameBytes = 1514


class CacheThrasher(Antagonist):
    usual_load = "none"
    usual_memory_bytes = 64 * MIB


class AcceleratorHog(Antagonist):
    bytes: Annotated[int, Number, Field(ge=1, le=32768)] = 16384
    blocking: bool = False

    @property
    def engines(self) -> list[str]:
        return ["deflate"]


class Own(Options):
    """A user's C file, whose options are whole numbers and texts."""

    model_config = ConfigDict(extra="allow")

    @model_validator(mode="after")
    def _are_plain(self) -> Self:
        for name, value in self:
            if name in RUNTIMES_OPTIONS:
                raise ValueError(f"{name} is the runtime's, so choose another name")
            if not (isinstance(value, str) or (isinstance(value, int) and 0 <= value < 2**63)):
                raise ValueError(f"{name} must be a text, or a whole number from 0")
        return self

    @property
    def engines(self) -> list[str]:
        return list(RATIONED)

    @property
    def has_host(self) -> bool:
        return True


APPS: dict[str, type[Options]] = {
    "vswitch": Vswitch,
    "kv": Kv,
    "core-hog": CoreHog,
    "large-packets": LargePackets,
    "cache-thrasher": CacheThrasher,
    "accelerator-hog": AcceleratorHog,
}
