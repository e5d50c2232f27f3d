"""The benchmarks, each with the ratio that it should reach."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nictune.harness.bench import caches, engines, messages, packets, rdma
from nictune.harness.bench.pairs import Benchmark, interleaved
from nictune.harness.bench.rig import Rig
from nictune.harness.building import build_here
from nictune.harness.errors import InputError, NictuneError
from nictune.harness.locks import exclusive
from nictune.harness.scratch import scratch_folder
from nictune.harness.testbeds.local import builds_dir, local_testbed

BENCHMARKS = (
    Benchmark("forward", "dpdk-testpmd", "Mpps", 0.9, interleaved(packets.forward)),
    Benchmark("channel", "rte_ring", "Mmsg/s", 0.8, interleaved(messages.channel)),
    Benchmark("actors", "C++ Actor Framework", "Mmsg/s", 5, interleaved(messages.actors)),
    Benchmark("kv", "memcached", "kop/s", 1.2, interleaved(caches.kv, pairs=6)),
    Benchmark("overhead", "the store in a bare loop", "Mop/s", 0.95, interleaved(packets.overhead)),
    Benchmark("firewall", "a bare rte_acl loop", "Mpps", 0.9, interleaved(packets.firewall)),
    Benchmark("crypto", "dpdk-test-crypto-perf", "Gbit/s", 0.95, interleaved(engines.crypto)),
    Benchmark("compress", "dpdk-test-compress-perf", "Gbit/s", 0.95, interleaved(engines.compress)),
    Benchmark("verbs", "ib_write_bw", "Gbit/s", 1, rdma.verbs),
    Benchmark("sweep", "ib_read_lat -a", "s", 5, rdma.sweep),
)


def named(names: list[str]) -> list[Benchmark]:
    """All of them, without any name."""
    known = {one.name: one for one in BENCHMARKS}
    if unknown := [name for name in names if name not in known]:
        raise InputError(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(known)}")
    return [known[name] for name in dict.fromkeys(names or known)]


def _core_of(cpu: int) -> str:
    return Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()


def _two_cpus() -> tuple[int, int]:
    """Of two cores where there are two, since a peer that spins would slow its own sibling."""
    *others, last = sorted(os.sched_getaffinity(0))
    if not others:
        raise NictuneError("the benchmarks need two CPUs")
    return max(others, key=lambda cpu: (_core_of(cpu) != _core_of(last), cpu)), last


@contextmanager
def open_rig(is_quick: bool) -> Iterator[Rig]:
    """No tune measures here meanwhile."""
    driver_cpu, subject_cpu = _two_cpus()
    programs = build_here(builds_dir())
    with (
        exclusive(local_testbed()),
        scratch_folder() as scratch,
        ExitStack() as held,
    ):
        yield Rig(programs, scratch, driver_cpu, subject_cpu, is_quick, held)
