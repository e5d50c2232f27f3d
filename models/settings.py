"""The runtime's settings: their ranges, their defaults, and the form of tuning.json."""

import math
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from pydantic import BaseModel, StrictFloat, StrictInt, field_validator

DMA_OPS = ("dma_read", "dma_write")
ACCELERATORS = ("aes_gcm", "sha256", "deflate", "inflate", "regex")
SIDES = ("client", "host", "soc")
QUANTUM_SIZES = (64, 256, 1024, 1500)

Value = int | float | None  # None, for a size threshold, is "never", and for a budget no limit


@dataclass(frozen=True)
class Setting:
    default: Value
    origin: str  # of the default
    kind: Literal["duration", "count", "threshold", "share", "budget"]
    min: float
    max: float

    @property
    def is_whole(self) -> bool:
        return self.kind in ("count", "threshold")

    @property
    def is_optional(self) -> bool:
        return self.kind in ("threshold", "budget")

    def allows(self, value: Value) -> bool:
        if value is None:
            return self.is_optional
        return self.min <= value <= self.max and (not self.is_whole or value % 1 == 0)

    def describe_range(self) -> str:
        number = "a whole number" if self.is_whole else "a number"
        never = ", or null" if self.is_optional else ""
        return f"{number} from {self.min:.10g} to {self.max:.10g}{never}"

    @property
    def default_count(self) -> int:
        """Only a threshold's default can be "never"."""
        return int(self.default or 0)

    def nearest(self, value: float) -> int | float:
        """The closest allowed value, to three figures unless it is whole."""
        value = min(max(value, self.min), self.max)
        return math.floor(value + 0.5) if self.is_whole else float(f"{value:.3g}")


def _duration(default_us: float, origin: str) -> Setting:
    return Setting(default_us, origin, "duration", 0.001, 1e9)


def _threshold(default_bytes: int | None, origin: str) -> Setting:
    return Setting(default_bytes, origin, "threshold", 0, 2**30)


_STINGRAY_HEADROOM = "the headroom that iPipe (2.2.2) found on a Stingray at {} bytes"
_QAT_ENGINE = _threshold(2048, "the small-packet threshold of Intel's QAT engine for OpenSSL")
_QATZIP = _threshold(1024, "the size below which Intel's QATzip stays in software")
_BREAK_EVEN = {
    "aes_gcm": _QAT_ENGINE,
    "sha256": _QAT_ENGINE,
    "deflate": _QATZIP,
    "inflate": _QATZIP,
    "regex": _threshold(1024, "assumed equal to the threshold for compression"),
}

# Those that do nothing on a testbed without RDMA.
RDMA_SETTINGS: dict[str, Setting] = {
    **{
        f"doorbell_batch.{side}": Setting(1, "perftest's post list", "count", 1, 128)
        for side in SIDES
    },
    "rdma.depth": Setting(128, "perftest's tx depth", "count", 1, 256),
    **{
        f"min_range_bytes.{side}": Setting(
            49152, "the range that the off-path paper (3.2) found wide enough", "count", 64, 2**24
        )
        for side in SIDES[1:]
    },
    **{
        f"rdma_min_bytes.soc-host.{op}": _threshold(None, "large transfers stay on the DMA engine")
        for op in DMA_OPS
    },
}

ALTERNATIVES = {"replicate": ("a1", "a2", "a3"), "rkvs": ("a1", "a2", "a3", "a4", "a5")}
_FIRST_DESIGN = {"replicate": "LineFS", "rkvs": "DrTM-KV"}
BUDGET = "budget_gbps.host-soc"

# Those that the planner derives, which takes RDMA to a soc.
PLAN_SETTINGS: dict[str, Setting] = {
    **{
        f"mix.{app}.{name}": Setting(
            int(name == "a1"), f"A1 alone, as in {_FIRST_DESIGN[app]}", "share", 0, 1
        )
        for app, names in ALTERNATIVES.items()
        for name in names
    },
    BUDGET: Setting(None, "no limit on the traffic between host and soc", "budget", 0, 1e6),
}

RATIONED = ("sha256", "deflate", "inflate")  # the accelerators that tenants can call
CACHE_WAY = "tenants.cache_way_bytes"


def price_names(op: str) -> tuple[str, str]:
    return f"tenants.{op}.request_us", f"tenants.{op}.kib_us"


# `run --tenants` measures those that are still at their defaults.
TENANT_SETTINGS: dict[str, Setting] = {
    **{
        name: _duration(0.001, "next to nothing, which sets no limit")
        for op in RATIONED
        for name in price_names(op)
    },
    CACHE_WAY: _threshold(None, "no stripes"),
}

# runtime/tuning/tuning.c has the same table, and a test holds the two equal.
SETTINGS: dict[str, Setting] = {
    "scheduler.mean_thresh_us": _duration(
        11.15, "the mean of exponential latencies whose mean + 3 sigma is the tail threshold"
    ),
    "scheduler.tail_thresh_us": _duration(44.6, "iPipe's threshold for a Stingray (5.4)"),
    **{
        f"scheduler.drr_quantum_us.{size}": _duration(
            0.7 if size <= 256 else 2.6, _STINGRAY_HEADROOM.format(256 if size <= 256 else 1024)
        )
        for size in QUANTUM_SIZES
    },
    "scheduler.hysteresis": Setting(0.2, "assumed, since iPipe gives no value", "share", 0, 1),
    "scheduler.busy_share": Setting(0.95, "iPipe's limit for a core group (3.2.4)", "share", 0, 1),
    "scheduler.mailbox_thresh": Setting(64, "assumed: two default bursts", "count", 1, 1024),
    "watchdog.timeout_ms": Setting(
        2000, "assumed: far longer than any handler should take", "count", 10, 3_600_000
    ),
    "port.burst": Setting(32, "the burst of DPDK's testpmd and l2fwd", "count", 1, 128),
    "channel.batch": Setting(32, "one default burst", "count", 1, 128),
    "chunk_bytes.client-soc.echo": Setting(1500, "Ethernet's standard MTU", "count", 64, 1514),
    **{
        f"chunk_bytes.soc-host.{op}": Setting(
            65536, "perftest's message size for bandwidth", "count", 256, 2**22
        )
        for op in DMA_OPS
    },
    **{
        f"dma_min_bytes.soc-host.{op}": _threshold(4096, "Linux's former tcp_dma_copybreak")
        for op in DMA_OPS
    },
    **{
        f"accel.{op}.batch": Setting(
            32, "the burst of DPDK's crypto and compression benchmarks", "count", 1, 128
        )
        for op in ACCELERATORS
    },
    **{f"accel.{op}.min_bytes": _BREAK_EVEN[op] for op in ACCELERATORS},
    **RDMA_SETTINGS,
    **PLAN_SETTINGS,
    **TENANT_SETTINGS,
}
DEFAULTS: dict[str, Value] = {name: setting.default for name, setting in SETTINGS.items()}


def format_value(value: Value, name: str = "") -> str:
    if value is None:
        return "no limit" if name == BUDGET else "never"
    return f"{value:.10g}"


class Choice(BaseModel):
    value: StrictInt | StrictFloat | None
    default: int | float | None = None
    reason: str = ""
    # `default`: nothing measured bears on it. `reverted` and `refined` are the work of trials.
    basis: Literal["default", "model", "reverted", "refined"] = "default"
    shared_cores: bool = False  # some of its evidence had two pollers on one CPU
    disturbed: list[str] = []  # the network's trouble counters that rose during its evidence


class Tuning(BaseModel):
    source: str = ""
    fingerprint: str | None = None
    settings: dict[str, Choice]

    @field_validator("settings")
    @classmethod
    def _known_and_in_range(cls, settings: dict[str, Choice]) -> dict[str, Choice]:
        for name, choice in settings.items():
            if name not in SETTINGS:
                hint = "".join(f"; did you mean {n}?" for n in get_close_matches(name, SETTINGS, 1))
                raise ValueError(f"there is no setting {name}{hint}")
            if not SETTINGS[name].allows(choice.value):
                raise ValueError(f"{name} must be {SETTINGS[name].describe_range()}")
        return settings

    def values(self) -> dict[str, Value]:
        return DEFAULTS | {name: choice.value for name, choice in self.settings.items()}
