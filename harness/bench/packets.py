"""One core serves a memif port, into which another replays the same packets for both sides."""

import math
from enum import IntEnum
from functools import partial

from nictune.harness.bench.pairs import Side, Sides
from nictune.harness.bench.peers import peer
from nictune.harness.bench.rig import Program, Rig
from nictune.harness.errors import NictuneError
from nictune.harness.jobs import Task
from nictune.harness.workloads import KV_PEAK

BURSTS = (32, 64, 128)
PORT = "net_memif0"
RULES = 8192
SAME_WORK = 0.02  # by which the answers' mean lengths may differ


class Frames(IntEnum):
    """As in bench/replay.c."""

    ECHOES = 0
    REQUESTS = 1
    FLOWS = 2


class Link:
    def __init__(self, rig: Rig, frames: Frames, task: Task):
        self.rig, self.frames, self.task = rig, frames, task
        self.socket = rig.folder / "memif"
        self.answer_bytes: float | None = None

    def memif(self, role: str) -> str:
        return f"{PORT},role={role},socket={self.socket},socket-abstract=no"

    def mops(self, subject: Program) -> float:
        task = self.task | {"part": "replay", "frames": self.frames}
        devices = {"vdevs": [self.memif("server")], "ports": {"host": PORT}}
        replay = self.rig.node("bench", task, [self.rig.driver_cpu], "client", **devices)
        self.socket.unlink(missing_ok=True)
        with self.rig.running(replay) as replaying:
            # A memif client calls only once.
            self.rig.wait_until(self.socket.exists, replay, replaying)
            with self.rig.running(subject) as serving:
                self.rig.wait_until(lambda: replaying.poll() is not None, subject, serving)
        return self._checked(self.rig.metrics_from(replay, replaying), subject)

    def _checked(self, found: dict[str, float], subject: Program) -> float:
        self.answer_bytes = self.answer_bytes or found["answer_bytes"]
        if not math.isclose(found["answer_bytes"], self.answer_bytes, rel_tol=SAME_WORK):
            raise NictuneError(
                f"the answers of {subject.name} have {found['answer_bytes']:.0f} B on average, "
                f"and the other side's {self.answer_bytes:.0f}"
            )
        return found["mops"]

    def side(self, program: str, **own: str) -> Side:
        def run(burst: int) -> float:
            task = self.task | own | {"settings": {"port.burst": burst}}
            devices = {"vdevs": [self.memif("client")], "ports": {"client": PORT}}
            return self.mops(
                self.rig.node(program, task, [self.rig.subject_cpu], "host", **devices)
            )

        return {f"bursts of {burst}": partial(run, burst) for burst in BURSTS}


def forward(rig: Rig) -> Sides:
    link = Link(rig, Frames.ECHOES, {})

    def testpmd(burst: int) -> float:
        words = rig.eal(link.memif("client"))
        words += ["--forward-mode=macswap", f"--burst={burst}", "--total-num-mbufs=8192"]
        words += ["--mbcache=256", "--disable-link-check", "--no-mlockall"]
        return link.mops(peer("dpdk-testpmd", words, rig.cpus))

    theirs = {f"bursts of {burst}": partial(testpmd, burst) for burst in BURSTS}
    return link.side("bench", part="echo"), theirs


def overhead(rig: Rig) -> Sides:
    link = Link(rig, Frames.REQUESTS, dict(KV_PEAK.parameters))
    return link.side("kv"), link.side("bare-kv")


def firewall(rig: Rig) -> Sides:
    link = Link(rig, Frames.FLOWS, {"generated_rules": 256 if rig.is_quick else RULES, "size": 64})
    return link.side("firewall"), link.side("bench", part="bare_acl")
