"""Jobs for the C programs, and the journals in which their results come back."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

Task = dict[str, Any]
OWN_PROGRAM = "app"  # a user's, whose files are in a folder of this name
MAX_REQUEST_BYTES = 1468  # NT_MAX_REQUEST_BYTES


def own_file_among(names: Iterable[str]) -> str:
    """The name of a user's C file or program among a node's files, or none."""
    own = (Path(name) for name in names if name.startswith(f"{OWN_PROGRAM}/"))
    return next((path.name for path in own if path.suffix != ".h"), "")


class Job(BaseModel):
    """Groups of tasks for one program. runtime/node/sweep.h says how they are repeated."""

    name: str
    program: str
    seed: int
    groups: list[list[Task]]
    min_reps: int = 1
    max_reps: int = 1
    tolerance: float = 0
    budget_s: float = 0


def split_jobs(jobs: list[Job], count: int) -> list[Job]:
    """Deals each job's groups out to that many, which can run side by side."""
    return [
        job.model_copy(
            update={
                "name": f"{job.name}-{n}",
                "groups": job.groups[n::count],
                "seed": job.seed * count + n,
            }
        )
        for job in jobs
        for n in range(min(count, len(job.groups)))
    ]


@dataclass(frozen=True)
class Outcome:
    """One run of one task."""

    task: Task
    rep: int
    metrics: dict[str, dict[str, float]]  # by role
    notes: dict[str, dict[str, str]]
    missing: str | None  # why the testbed cannot run it


@dataclass(frozen=True)
class Journal:
    entries: list[dict[str, Any]]

    @classmethod
    def read(cls, folder: Path, job: Job) -> "Journal":
        """Like the coordinator, this skips a line that a crash left unfinished."""
        path = folder / f"{job.name}.jsonl"
        lines = path.read_bytes().split(b"\n")[:-1] if path.exists() else []
        entries = []
        for line in lines:
            try:
                entries.append(json.loads(line))
            except ValueError:
                continue
        return cls(entries)

    def note(self, key: str) -> Any:
        """The last of `nodes`, `started` or `done`, or None."""
        return next((entry[key] for entry in reversed(self.entries) if key in entry), None)

    def news(self) -> list[str]:
        """What the nodes have announced, such as an actor's removal."""
        told = (entry["news"] for entry in self.entries if "news" in entry)
        return [f"on the {one['node']}, {one['text']}" for one in told]

    def outcomes(self, job: Job) -> Iterator[Outcome]:
        results = (entry for entry in self.entries if "group" in entry)
        for entry in sorted(results, key=lambda entry: (entry["group"], entry["rep"])):
            for task, run in zip(job.groups[entry["group"]], entry["runs"], strict=True):
                yield Outcome(task, entry["rep"], run["metrics"], run["notes"], run.get("missing"))
