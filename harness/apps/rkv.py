"""The replicated key-value store."""

from nictune.harness.apps.app import StoringApp
from nictune.harness.apps.options import Options
from nictune.harness.errors import InputError
from nictune.harness.jobs import Task
from nictune.harness.testbed import Testbed

MEMTABLE_MIB = 32
MAX_MEMTABLE_MIB = 256
SERVING_SHARDS = 1  # a data folder keeps its count, so a change would refuse the old ones
MAX_LANES = 16

KEYS = 100_000
SET_PERCENT = 5
FRAME_BYTES = 128
MAX_FRAME_BYTES = 1442  # memcached's datagrams hold 1,400 bytes
ANSWER_BYTES = 84  # of a frame with a 16 B key, without the value and the digits of its length
MIN_VALUE_BYTES = 8

TIMES_US = {"lease_us": 1_000_000, "deadline_us": 5_000_000}
SIMULATED_TIMES_US = {"lease_us": 20_000, "deadline_us": 500_000}


def value_bytes(frame_bytes: int) -> int:
    """The longest whose answer fits such a frame."""
    room = frame_bytes - ANSWER_BYTES
    return next((n for n in range(room, 0, -1) if n + len(str(n)) <= room), 0)


class Rkv(StoringApp):
    name = "rkv"
    servers = 3

    def __init__(self, options: Options):
        super().__init__(options)
        if (options.memory_mib or 0) > MAX_MEMTABLE_MIB:
            raise InputError(f"rkv's memtable, --memory-mib, is at most {MAX_MEMTABLE_MIB}")
        if (options.size or 0) > MAX_FRAME_BYTES:
            raise InputError(f"rkv's frames, --size, are at most {MAX_FRAME_BYTES} bytes")

    def task(self, testbed: Testbed) -> Task:
        options = self.options
        task = {
            **self.scheduling(testbed),
            **self.load(testbed),
            **self.storage(),
            **(SIMULATED_TIMES_US if testbed.simulated_card else TIMES_US),
            "memtable_kib": 1024 * (options.memory_mib or MEMTABLE_MIB),
        }
        if options.listen:
            return task | {"shards": SERVING_SHARDS}
        shards = min(self.threads(testbed), MAX_LANES)
        return task | {
            "shards": shards,
            "lanes": shards,
            "keys": KEYS,
            "set_percent": SET_PERCENT,
            "value_bytes": max(value_bytes(options.size or FRAME_BYTES), MIN_VALUE_BYTES),
        }
