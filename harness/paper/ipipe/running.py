"""What the experiments with the paper's three apps have in common."""

from dataclasses import dataclass, replace
from typing import Any

from nictune.harness.apps.analytics import Analytics
from nictune.harness.apps.app import ActorApp
from nictune.harness.apps.options import Options
from nictune.harness.apps.rkv import Rkv
from nictune.harness.apps.txn import Txn
from nictune.harness.jobs import Task
from nictune.harness.testbed import Testbed

SERVERS = 3
REAL_SLOWDOWN = 50  # a real run is that much longer
# The paper's tail threshold for a LiquidIO, and its DMA engine for every transfer.
SETTINGS = {
    "scheduler.tail_thresh_us": 52.8,
    "scheduler.mean_thresh_us": 52.8 / 4,
    "dma_min_bytes.soc-host.dma_read": 0,
    "dma_min_bytes.soc-host.dma_write": 0,
}
UNUSED = ("accelerators.*", "clients.l?_*", "*.aes_gcm_gbps", "*.sha256_gbps", "*flate_gbps")


@dataclass(frozen=True)
class Subject:
    app: type[ActorApp]
    roles: dict[str, str]  # the paper's names of its servers, and their hosts
    options: Options

    def task(self, testbed: Testbed, times_us: tuple[int, int], **options: Any) -> Task:
        """`times_us` are a simulation's warm-up and window."""
        warmup_us, window_us = (
            t * (1 if testbed.simulated_card else REAL_SLOWDOWN) for t in times_us
        )
        own = replace(self.options, seconds=window_us / 1e6, **options)
        return self.app(own).task(testbed) | {"warmup_us": warmup_us, "settings": SETTINGS}


# The paper's apps keep their logs in memory, and wait for no disk.
SUBJECTS = {
    "analytics": Subject(Analytics, {"worker": "host"}, Options()),
    "txn": Subject(Txn, {"coordinator": "host", "participant": "host2"}, Options(no_sync=True)),
    "rkv": Subject(Rkv, {"leader": "host", "follower": "host2"}, Options(no_sync=True)),
}
