"""Runs jobs on a simulated card: each is one process here, and they run side by side."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from nictune.harness.building import build_here
from nictune.harness.errors import NictuneError
from nictune.harness.jobs import OWN_PROGRAM, Job
from nictune.harness.scratch import scratch_folder
from nictune.harness.stopping import catching_stop_signals, owner_is_gone
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.local import builds_dir

TICK_S = 0.05
TICKS_PER_REPORT = 10
# Nobody is outside a simulation, and the secret also seeds the apps' hashes.
SECRET = "simulated"


def simulation_command(
    programs: Mapping[str, Path], testbed: Testbed, job: Job, journal: Path, scratch: Path
) -> list[str]:
    """Writes the job to `scratch`, where any tuning.json already is."""
    jobs, tuning = scratch / f"{job.name}.json", scratch / "tuning.json"
    jobs.write_text(json.dumps({"secret": SECRET, "jobs": {job.name: job.model_dump()}}))
    paths = {"journal": str(journal), "tuning": str(tuning) if tuning.exists() else None}
    nodes = [testbed.node(member.name, scratch) | paths for member in testbed.members]
    simulation = json.dumps({"card": testbed.simulated_card, "nodes": nodes})
    return [str(programs[job.program]), simulation, str(jobs), job.name]


def _check(job: Job, process: "subprocess.Popen[str]") -> None:
    reason = process.communicate()[1].strip().rpartition("\n")[2]
    if process.returncode:
        status = f"killed by signal {-process.returncode}"
        raise NictuneError(f"nictune-{job.program} in the simulation: {reason or status}")


def _run_all(commands: list[tuple[Job, list[str]]], on_tick: Callable[[str], None]) -> None:
    running: list[tuple[Job, subprocess.Popen[str]]] = []
    ticks = 0
    with catching_stop_signals() as caught:
        try:
            while commands or running:
                while commands and len(running) < len(os.sched_getaffinity(0)):
                    job, command = commands.pop(0)
                    tied = ["setpriv", "--pdeathsig", "KILL", *command]
                    running.append((job, subprocess.Popen(tied, stderr=subprocess.PIPE, text=True)))
                time.sleep(TICK_S)
                if caught or owner_is_gone():
                    raise KeyboardInterrupt
                for ended in [pair for pair in running if pair[1].poll() is not None]:
                    running.remove(ended)
                    _check(*ended)
                if (ticks := ticks + 1) % TICKS_PER_REPORT == 0:
                    on_tick("simulating")
        finally:
            for _, process in running:
                process.kill()
                process.communicate()


def simulate(
    testbed: Testbed,
    journals: Sequence[tuple[Job, Path]],
    files: Mapping[str, bytes],
    on_tick: Callable[[str], None],
) -> None:
    folder = build_here(builds_dir())
    programs = {job.program: folder / f"nictune-{job.program}" for job, _ in journals}
    with scratch_folder() as scratch:
        for path, content in ((scratch / own, content) for own, content in files.items()):
            path.parent.mkdir(exist_ok=True)
            path.write_bytes(content)
        if (own := scratch / OWN_PROGRAM / "program").exists():
            own.chmod(0o700)
            programs[OWN_PROGRAM] = own
        commands = [
            (job, simulation_command(programs, testbed, job, journal.absolute(), scratch))
            for job, journal in journals
        ]
        _run_all(commands, on_tick)
