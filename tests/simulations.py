"""Runs tasks on a simulated card, from a build."""

import subprocess
import tempfile
from pathlib import Path

from nodes import program

from nictune.harness.jobs import Job, Journal
from nictune.harness.sim.cards import changed, load_card
from nictune.harness.sim.run import simulation_command
from nictune.harness.testbeds.simulated import simulated_testbed


def card_testbed(name="bluefield2", **changes):
    """A parameter's dots are written as two underscores."""
    values = {key.replace("__", "."): value for key, value in changes.items()}
    return simulated_testbed(changed(load_card(name), name, values))


def run_job(testbed, job, build="release", files=()):
    with tempfile.TemporaryDirectory(prefix="nictune-test-") as name:
        scratch, programs = Path(name), {job.program: program(job.program, build)}
        for file, content in dict(files).items():
            (scratch / file).write_bytes(content)
        journal = scratch / f"{job.name}.jsonl"
        command = simulation_command(programs, testbed, job, journal, scratch)
        done = subprocess.run(command, capture_output=True, text=True, timeout=240)
        assert (done.returncode, done.stderr) == (0, ""), done.stderr
        return list(Journal.read(scratch, job).outcomes(job))


def simulate(testbed, name, tasks, build="release", seed=1, files=()):
    job = Job(name=name, program=name, seed=seed, groups=[[task] for task in tasks])
    return run_job(testbed, job, build, files)
