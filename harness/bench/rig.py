"""Two CPUs of this computer, and the programs that are pinned to them."""

import json
import os
import re
import secrets
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from nictune.harness.doctor.checkup import insist_on_health
from nictune.harness.errors import NictuneError
from nictune.harness.guest.programs import last_line
from nictune.harness.jobs import Task
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds import softroce
from nictune.harness.testbeds.choice import choose

EAL = ["--no-huge", "-m", "384"]
TIMEOUT_S, LOOK_S = 120, 0.05

Process = subprocess.Popen[bytes]


@dataclass(frozen=True)
class Program:
    words: Sequence[str | Path]
    cpus: Sequence[int]
    environment: Mapping[str, str] | None = None

    @property
    def name(self) -> str:
        return Path(self.words[0]).name


@dataclass(frozen=True)
class Rig:
    programs: Path
    folder: Path  # private
    driver_cpu: int  # makes the load
    subject_cpu: int
    is_quick: bool
    held: ExitStack  # until all benchmarks are over

    @cached_property
    def guest(self) -> Testbed:
        """`softroce`, which is booted on first use."""
        choice = choose(softroce.NAME)
        self.held.enter_context(choice.running())
        return choice.ready(insist_on_health(choice, False, False))

    @property
    def cpus(self) -> list[int]:
        return [self.driver_cpu, self.subject_cpu]

    @property
    def window_us(self) -> int:
        return 20_000 if self.is_quick else 500_000

    def node(
        self, program: str, task: Task, cpus: Sequence[int], role: str = "host", **devices: Any
    ) -> Program:
        """One of ours, alone and with all of an app's actors."""
        own = {"threads": 1, "shared_cores": False, "host_only": True, "window_us": self.window_us}
        jobs = {"secret": secrets.token_hex(8), "jobs": {"job": {"seed": 1, "task": own | task}}}
        (path := self.folder / f"{secrets.token_hex(4)}.json").write_text(json.dumps(jobs))
        node = {"role": role, "cpus": list(cpus), "engine_cpu": cpus[0], "eal": EAL, **devices}
        described = json.dumps(node | {"run_dir": str(self.folder)})
        return Program([self.programs / f"nictune-{program}", described, path, "job"], cpus)

    def eal(self, vdev: str) -> list[str]:
        """For one of DPDK's own programs, whose first core may spin while it waits."""
        cores = ["--lcores", f"0@{self.driver_cpu},1@{self.subject_cpu}", "--no-telemetry"]
        return ["--no-pci", "--no-shconf", *EAL, *cores, "--vdev", vdev, "--"]

    @contextmanager
    def running(self, program: Program) -> Iterator[Process]:
        """It ends with this block, or with this process."""
        pinned = ["taskset", "-c", ",".join(map(str, program.cpus)), *program.words]
        environment = os.environ | {"LC_ALL": "C", "RUNTIME_DIRECTORY": str(self.folder)}
        with (
            self._log(program).open("wb") as log,
            subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *pinned],
                stdin=subprocess.PIPE,  # testpmd ends when this does
                stdout=log,
                stderr=log,
                cwd=self.folder,
                env=environment | dict(program.environment or {}),
            ) as process,
        ):
            try:
                yield process
            finally:
                process.kill()

    def _log(self, program: Program) -> Path:
        return self.folder / f"{id(program)}.log"

    def _said(self, program: Program) -> str:
        return self._log(program).read_text(errors="replace")

    def _failure(self, program: Program) -> NictuneError:
        return NictuneError(f"{program.name} failed: {last_line(self._said(program))}")

    def wait_until(self, condition: Callable[[], object], program: Program, own: Process) -> None:
        """The program must not end before. Looks are rare, since they take a measured CPU."""
        deadline_s = time.monotonic() + TIMEOUT_S
        while not condition():
            if own.poll() is not None:
                # It may have ended because the condition has come to hold.
                time.sleep(LOOK_S)
                if not condition():
                    raise self._failure(program)
            if time.monotonic() > deadline_s:
                raise NictuneError(f"{program.name} gave no result within {TIMEOUT_S} s")
            time.sleep(LOOK_S)

    def output_from(self, program: Program, ended: Process) -> str:
        if ended.returncode:
            raise self._failure(program)
        return self._said(program)

    def metrics_from(self, program: Program, ended: Process) -> dict[str, float]:
        return dict(json.loads(last_line(self.output_from(program, ended))))

    def run(self, program: Program) -> Process:
        with self.running(program) as process:
            self.wait_until(lambda: process.poll() is not None, program, process)
        return process

    def figure(self, program: Program, pattern: str) -> float:
        """The pattern's group, in what the program prints."""
        text = self.output_from(program, self.run(program))
        if not (found := re.search(pattern, text, re.MULTILINE)) or not float(found[1]) > 0:
            raise NictuneError(f"{program.name} gave no result: {last_line(text)}")
        return float(found[1])

    def mops(self, program: Program) -> float:
        return self.metrics_from(program, self.run(program))["mops"]
