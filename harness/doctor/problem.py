"""What a check reports."""

import shlex
from collections.abc import Iterable
from typing import Literal, NamedTuple

from pydantic import BaseModel

MIB = 2**20
Severity = Literal["error", "warning", "note"]


class Problem(BaseModel):
    node: str
    check: str
    severity: Severity  # error: a tune cannot work; warning: its figures suffer; note: a fact
    problem: str
    fix: str  # to run on that node; if empty, `problem` says what helps


class Finding(NamedTuple):
    """A problem, before it is given its node."""

    check: str
    severity: Severity
    problem: str
    fix: str = ""

    def on(self, node: str) -> Problem:
        return Problem(node=node, **self._asdict())


def sudo(*words: object) -> str:
    return shlex.join(["sudo", *map(str, words)])


def write(value: object, file: str) -> str:
    return f"echo {shlex.quote(str(value))} | {sudo('tee', file)}"


def install(*packages: str) -> str:
    return sudo("apt-get", "install", *packages)


def then(*commands: str) -> str:
    return " && ".join(commands)


def listed(items: Iterable[object]) -> str:
    *most, last = map(str, items)
    return f"{', '.join(most)} and {last}" if most else last


def mebibytes(size_bytes: int) -> str:
    return f"{size_bytes // MIB} MiB" if not 0 < size_bytes < MIB else f"{size_bytes // 1024} KiB"


def cpu_ranges(cpus: Iterable[int]) -> str:
    """As Linux writes them: 0-3,8."""
    runs: list[list[int]] = []
    for cpu in sorted(set(cpus)):
        if runs and runs[-1][-1] == cpu - 1:
            runs[-1][1:] = [cpu]
        else:
            runs.append([cpu])
    return ",".join("-".join(map(str, run)) for run in runs)
