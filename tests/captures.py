"""Writes and reads captures, and sends them through a packet app from a build."""

import struct
from dataclasses import dataclass

from nodes import TESTBED, run_tasks
from simulations import card_testbed, simulate

LIQUIDIO = card_testbed("liquidio-cn2350")
MICROSECONDS, NANOSECONDS = 0xA1B2C3D4, 0xA1B23C4D
ETHERNET = 1
NO_SNAP_LENGTH = 262144


@dataclass(frozen=True)
class Record:
    data: bytes
    wire_bytes: int
    seconds: int
    fraction: int


def records_of(frames, snap_bytes=NO_SNAP_LENGTH):
    return [
        Record(frame[:snap_bytes], len(frame), 1_700_000_000 + number, 999_999 - number)
        for number, frame in enumerate(map(bytes, frames))
    ]


def pcap(records, link=ETHERNET, magic=MICROSECONDS, order="<"):
    return struct.pack(f"{order}IHH8xII", magic, 2, 4, NO_SNAP_LENGTH, link) + b"".join(
        struct.pack(f"{order}4I", one.seconds, one.fraction, len(one.data), one.wire_bytes)
        + one.data
        for one in records
    )


def read_records(path):
    content, records, at = path.read_bytes(), [], 24
    order = "<" if content[3] == 0xA1 else ">"
    while at < len(content):
        seconds, fraction, size, wire_bytes = struct.unpack_from(f"{order}4I", content, at)
        records.append(Record(content[at + 16 : at + 16 + size], wire_bytes, seconds, fraction))
        at += 16 + size
    return records


def run(app, testbed=LIQUIDIO, build="release", **more):
    """On a simulated card, or with TESTBED on real processes."""
    task = app.task(testbed) | more
    if testbed is TESTBED:
        (outcome,) = run_tasks(app.name, [task], build=build, files=app.files())
    else:
        (outcome,) = simulate(testbed, app.name, [task], build, files=app.files())
    app.summary(outcome)
    return outcome.metrics


def verdicts(metrics):
    """The client's counts that are not 0, after a capture."""
    counts = {name: count for name, count in metrics["client"].items() if count}
    counts = {name: count for name, count in counts.items() if not name.startswith("port_")}
    assert counts.pop("frames", 0) == sum(counts.values())
    return counts
