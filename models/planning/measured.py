"""The planner's questions to the fitted models."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nictune.models.fit import Models
from nictune.models.planning.schema import VERBS, Step
from nictune.models.planning.traffic import Packets
from nictune.models.rates import envelope, rated_sizes
from nictune.models.series import INTERVAL, SMALLEST_RDMA_MTU_IN_USE, Series, Subject
from nictune.models.settings import DMA_OPS
from nictune.models.table import PATHS
from nictune.models.wire import INFINIBAND_OVERHEAD_BYTES, ROCE_OVERHEAD_BYTES

USUAL_PCIE_MTU_BYTES = 256


def _is_plain(subject: Subject) -> bool:
    """One way, reliable, and in ordinary memory."""
    is_special = any(name in subject.conditions for name in ("direction", "memory", "variant"))
    return not is_special and not subject.matches(connection="ud")


def best_mops(series: list[Series], size_bytes: float) -> float:
    return float(np.exp(envelope(series, [size_bytes])[0].log) / (size_bytes * 8e-3))


def steps_of(series: Series, size_bytes: float) -> list[Step]:
    """What one request of that series does. The probe `rdma` answers each message."""
    step = Step(op=series.op, path=series.path, bytes=max(size_bytes, 1))
    if series.matches(probe="rdma", op="send"):
        return [step, step.model_copy(update={"path": step.reversed_path})]
    return [step]


@dataclass
class Measured:
    models: Models

    @cached_property
    def _plain(self) -> list[Series]:
        return [one for one in self.models.series if _is_plain(one)]

    def rated(self, **wanted: int | str) -> list[Series]:
        return [one for one in self._plain if INTERVAL in one.curves and one.matches(**wanted)]

    @cached_property
    def verbs(self) -> list[Series]:
        return [one for one in self.rated() if one.op in VERBS and one.path in PATHS]

    @cached_property
    def dma(self) -> list[Series]:
        return [
            one for op in DMA_OPS for one in self.rated(op=op, path="soc-host", engine="device")
        ]

    def has_verbs(self, *paths: str) -> bool:
        return any(one.path in paths for one in self.verbs)

    def is_saturated(self, series: Series, metric: str) -> bool:
        """Whether more requesters stopped raising the peak of its path and operation."""
        peaks = self.models.find(f"peak_{metric}", path=series.path, op=series.op)
        return any(_is_plain(peak) and not peak.lower_bound for peak in peaks)

    def small_mops(self, side: str, op: str) -> float | None:
        """The clients' rate of the smallest requests, if more of them did not raise it."""
        own = self.rated(path=f"client-{side}", op=op)
        is_known = own and self.is_saturated(own[0], "mops")
        return best_mops(own, rated_sizes(own)[0]) if is_known else None

    def latency_us(self, size_bytes: float, **wanted: str) -> float | None:
        """Of a request on its own. For `send` it is the round trip."""
        alone = [one for one in self._plain if one.matches(**wanted) and one.count("depth") == 1]
        for metric in ("latency_p50_us", "latency_mean_us"):
            timed = [one for one in alone if metric in one.curves]
            covering = [one for one in timed if one.curves[metric].covers(size_bytes)]
            if timed:
                return min(one.predict(metric, [size_bytes])[0].value for one in covering or timed)
        return None

    def load_us(self, side: str, span_bytes: float) -> float | None:
        """Of a load from a random place in the span. Each cache serves the share that it holds."""
        levels = self.models.find("memory_latency_us", path=side)
        times_us = sorted(one.value for one in levels if one.value)
        caches = sorted(
            one.value for one in self.models.find("cache_bytes", path=side) if one.value
        )
        if not times_us:
            return None
        held = [min(1.0, size / span_bytes) for size in caches[: len(times_us) - 1]]
        shares = np.diff([0, *held, 1])
        return float(shares @ times_us[: len(shares)])

    def pcie_mtu_bytes(self, side: str) -> int | None:
        found = self.models.find("pcie_mtu_bytes", path=f"client-{side}")
        return min((int(one.value) for one in found if one.value), default=None)

    @cached_property
    def packets(self) -> Packets:
        remote = [one for one in self.verbs if one.path.startswith("client-")]
        is_infiniband = any(one.matches(link="ib") for one in remote)
        return Packets(
            max((one.wire_mtu_bytes for one in remote), default=0) or SMALLEST_RDMA_MTU_IN_USE,
            INFINIBAND_OVERHEAD_BYTES if is_infiniband else ROCE_OVERHEAD_BYTES,
            {side: self.pcie_mtu_bytes(side) or USUAL_PCIE_MTU_BYTES for side in ("host", "soc")},
        )
