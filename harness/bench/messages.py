"""Messages between two cores, and between actors."""

from functools import partial

from nictune.harness.bench.pairs import Sides
from nictune.harness.bench.peers import compiled_for_caf, peer
from nictune.harness.bench.rig import Rig

BURSTS = (32, 128)
RING_ENTRIES = (1024, 16384)
ACTORS, TOKENS = 16, 64
THREADS = (1, 2)


def channel(rig: Rig) -> Sides:
    def run(part: str, burst: int, entries: int = 0) -> float:
        task = {"part": part, "entries": entries, "settings": {"channel.batch": burst}}
        return rig.mops(rig.node("bench", task, rig.cpus))

    ours = {f"bursts of {burst}": partial(run, "channel", burst) for burst in BURSTS}
    theirs = {
        f"bursts of {burst}, {entries} entries": partial(run, "ring", burst, entries)
        for burst in BURSTS
        for entries in RING_ENTRIES
    }
    return ours, theirs


def ring_mops(rig: Rig, threads: int, count: int = ACTORS) -> float:
    task = {"part": "actors", "actors": count, "tokens": TOKENS, "threads": threads}
    return rig.mops(rig.node("bench", task, rig.cpus[-threads:]))


def actors(rig: Rig) -> Sides:
    program = compiled_for_caf("caf_ring.cpp", rig.is_quick)

    def caf(threads: int) -> float:
        words = (ACTORS, TOKENS, threads, rig.window_us)
        return rig.mops(peer(program, words, rig.cpus[-threads:]))

    ours = {f"{n} of 2 cores": partial(ring_mops, rig, n) for n in THREADS}
    return ours, {f"{n} of 2 cores": partial(caf, n) for n in THREADS}
