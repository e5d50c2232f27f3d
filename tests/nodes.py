"""Starts the three nodes directly from a build, without the seconds that Ansible takes."""

import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from nictune.harness.jobs import Job, Journal
from nictune.harness.paths import ROOT
from nictune.harness.testbeds.local import local_testbed

BUILDS = ("release", "sanitized")
TESTBED = local_testbed()
SANITIZERS = {
    # memif leaks a few bytes of its own. The C tests check ours.
    "ASAN_OPTIONS": "detect_leaks=0",
    "TSAN_OPTIONS": f"suppressions='{ROOT}/tests/threads/dpdk.supp' atexit_sleep_ms=0",
}


def program(name, build="release"):
    """`build` may also be the path of a program."""
    if isinstance(build, Path):
        return build
    folders = ("probes", "runtime", f"runtime/apps/{name}")
    found = [p for f in folders if (p := ROOT / "build" / build / f / f"nictune-{name}").exists()]
    assert found, f"nictune-{name} is missing: run `make builds`"
    return found[0]


def wait_for(condition, timeout_s=120):
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, "timed out"
        time.sleep(0.02)
    return result


class Nodes:
    def __init__(self, name, tasks, build="release", tuning=None, testbed=TESTBED, files=()):
        self.job = Job(name=name, program=name, seed=1, groups=[[task] for task in tasks])
        self.build, self.tuning, self.processes = build, tuning, {}
        self.testbed, self.files = testbed, dict(files)

    def __enter__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="nictune-test-", dir="/dev/shm"))
        for name, content in self.files.items():
            (self.folder / name).write_bytes(content)
        return self

    def __exit__(self, *_):
        for process in self.processes.values():
            process.kill()
            process.communicate()
        shutil.rmtree(self.folder)

    def start(self, roles=None, secret="the secret"):
        for role in roles or [member.name for member in reversed(self.testbed.members)]:
            jobs = self.folder / f"{role}.json"
            jobs.write_text(json.dumps({"secret": secret, "jobs": {"job": self.job.model_dump()}}))
            node = self.testbed.node(role, self.folder) | {
                "control": str(self.folder / "control"),
                "journal": str(self.folder / f"{self.job.name}.jsonl"),
                "tuning": self.tuning and str(self.tuning),
            }
            self.processes[role] = subprocess.Popen(
                [program(self.job.program, self.build), json.dumps(node), jobs, "job"],
                stderr=subprocess.PIPE,
                text=True,
                env=os.environ | SANITIZERS,
            )
        return self

    def await_start(self):
        def started():
            assert all(process.poll() is None for process in self.processes.values())
            return self.journal().note("started")

        return wait_for(started)

    @contextmanager
    def suspended(self, *roles):
        """The signal wakes one thread, and the others work on until that one gets a CPU."""
        processes = [self.processes[role] for role in roles]
        for process in processes:
            process.send_signal(signal.SIGSTOP)
            os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        yield
        for process in processes:
            process.send_signal(signal.SIGCONT)

    def journal(self):
        return Journal.read(self.folder, self.job)

    def wait(self, role):
        errors = self.processes[role].communicate(timeout=240)[1]
        # It says so of a race that it then finds suppressed.
        errors = re.sub("(?m)^LLVMSymbolizer: .*", "", errors)
        return self.processes[role].returncode, errors.strip()

    def outcomes(self):
        for role in self.processes:
            status, errors = self.wait(role)
            assert (status, errors) == (0, ""), f"{role}: {errors}"
        return list(self.journal().outcomes(self.job))


def run_tasks(name, tasks, **options):
    with Nodes(name, tasks, **options) as nodes:
        return nodes.start().outcomes()
