"""Distributed transactions: a coordinator and two participants."""

from typing import Any

from nictune.harness.apps.app import StoringApp
from nictune.harness.apps.options import Options
from nictune.harness.errors import InputError
from nictune.harness.jobs import Outcome, Task
from nictune.harness.testbed import Testbed

MIB = 2**20
STORE_MIB = 256
MAX_STORE_MIB = 2000  # runtime/apps/txn/txn.c
MAX_SHARDS = 16
SERVING_SHARDS = 1  # data folders record it
KEYS = 100_000
FRAME_BYTES = 128
KEY_OVERHEAD_BYTES = 128  # runtime/apps/txn/store.h
# Longer than the queues of a closed loop. On real machines, the app's own defaults hold.
SIMULATED_WAITS = {"retry_us": 10_000, "answer_within_us": 200_000}


class Txn(StoringApp):
    name = "txn"
    servers = 3

    def __init__(self, options: Options):
        super().__init__(options)
        self.store_bytes = (options.memory_mib or STORE_MIB) * MIB
        if self.store_bytes > MAX_STORE_MIB * MIB:
            raise InputError(f"--memory-mib is over the {MAX_STORE_MIB} that a participant holds")

    def task(self, testbed: Testbed) -> Task:
        task = {
            **self.scheduling(testbed),
            **self.load(testbed),
            **self.storage(),
            **(SIMULATED_WAITS if testbed.simulated_card else {}),
            "store_bytes": self.store_bytes,
        }
        if self.options.listen:
            return task | {"shards": SERVING_SHARDS}
        shards = min(self.threads(testbed), MAX_SHARDS)
        # These half fill the two stores, at most.
        fitting = self.store_bytes // ((self.options.size or FRAME_BYTES) + KEY_OVERHEAD_BYTES)
        return task | {"shards": shards, "lanes": shards, "keys": min(KEYS, fitting)}

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        client = outcome.metrics["client"]
        share = client["commits"] / (client["commits"] + client["aborts"] + client["unknowns"])
        return {"all": {"commit_share": share, "commit_mops": share * client["mops"]}}
