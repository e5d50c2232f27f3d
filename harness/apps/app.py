"""What the harness needs to know of an app."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nictune.harness.apps.options import Options
from nictune.harness.errors import InputError
from nictune.harness.jobs import Outcome, Task
from nictune.harness.testbed import ENGINE, Testbed
from nictune.harness.testbeds.choice import Choice

SCHEDULING = ("host_only", "threads", "scheduler", "migration", "static")
LOAD = ("seconds", "rate", "size")
DEPTH = 64  # of a closed loop, on each queue
OPEN_DEPTH = 1024
SERVING_NAP_AFTER_US = 2000  # on shared cores; heartbeats would keep every poller spinning


def check_address(option: str, address: str) -> None:
    match = re.fullmatch(r"(?:[\w.-]+|\[[\w:.%]+\]):(\d{1,5})", address, re.ASCII)
    if not match or int(match[1]) > 65535:
        raise InputError(f"{option} needs HOST:PORT, such as 127.0.0.1:11311, not {address!r}")


class App(ABC):
    """Making one checks its options, and raises InputError."""

    name: str  # also of its program
    servers = 1  # each a host and a soc
    listens_on_client = False

    def __init__(self, options: Options):
        self.options = options
        if options.listen is not None:
            check_address("--listen", options.listen)

    @property
    def title(self) -> str:
        return self.name

    @property
    def front(self) -> str:
        """The role that clients talk to."""
        return "host" if self.options.host_only else "soc"

    @property
    def needs_soc(self) -> bool:
        return not self.options.host_only

    def check(self, choice: Choice) -> None:  # noqa: B027
        """Refuses what cannot work on that testbed, before any node is reached."""

    @abstractmethod
    def task(self, testbed: Testbed) -> Task: ...

    def files(self) -> Mapping[str, bytes]:
        """What each node gets privately, for nt_run_open() under these names."""
        return {}

    def summary(self, outcome: Outcome) -> dict[str, Any]:
        """Further metrics, beside those of the nodes."""
        return {}

    def listing(self) -> list[Any] | None:
        """After its summary: the records that are its result, in place of the metrics."""
        return None

    def window_us(self, testbed: Testbed) -> int:
        return int(1e6 * (self.options.seconds or (0.02 if testbed.simulated_card else 2)))


class ActorApp(App):
    """One that takes the options of SCHEDULING, and whose clients are those of a service."""

    def _shares_cores(self, testbed: Testbed, threads: int) -> bool:
        roles = ("client", "host") if self.options.host_only else ("client", "host", "soc")
        pollers = {m.name: threads for m in testbed.members if m.role in roles}
        return testbed.shares_cores(pollers | {ENGINE: int(not self.options.host_only)})

    def threads(self, testbed: Testbed) -> int:
        """By default, as many as have a CPU each."""
        most = testbed.cores(self.front)
        if (self.options.threads or 1) > most:
            raise InputError(f"--threads is over the {most} that the {self.front} has for workers")
        alone = (n for n in range(most, 1, -1) if not self._shares_cores(testbed, n))
        return self.options.threads or next(alone, 1)

    def scheduling(self, testbed: Testbed) -> Task:
        options, threads = self.options, self.threads(testbed)
        shared = self._shares_cores(testbed, threads)
        return {
            "workload": self.name,
            "servers": self.servers,
            "threads": threads,
            "host_threads": min(threads, testbed.cores("host")),
            "client_threads": 1,
            "queues": 1 if options.listen else min(threads, testbed.queues_to(self.front)),
            "shared_cores": shared,
            "host_only": options.host_only,
            "scheduler": options.scheduler,
            "migration": options.migration,
            "placement": "static" if options.static else "dynamic",
            **({"nap_after_us": SERVING_NAP_AFTER_US} if shared and options.serves else {}),
        }

    def load(self, testbed: Testbed) -> Task:
        """The built-in load, or none while it serves."""
        options, window_us = self.options, self.window_us(testbed)
        if options.serves:
            return {"listen": options.listen, "timeout_s": 0}
        return {
            "watch": "latency_p99_us" if options.rate else "mops",
            "depth": OPEN_DEPTH if options.rate else DEPTH,
            "batch": 8,
            "rate_per_s": options.rate or 0,
            "window_us": window_us,
            "warmup_us": window_us // 4,
            "timeout_s": 60 + 2 * window_us / 1e6,
            **({"size": options.size} if options.size else {}),
        }


class StoringApp(ActorApp):
    """One that keeps files when it serves. Under its built-in load, they go with the run."""

    def __init__(self, options: Options):
        super().__init__(options)
        always = (*SCHEDULING, "memory_mib", "no_sync")
        if options.listen:
            options.allow_only(f"{self.name} --listen", *always, "listen", "data")
        else:
            options.allow_only(f"{self.name} without --listen", *always, *LOAD)

    def check(self, choice: Choice) -> None:
        data = self.options.data
        if self.options.listen and choice.is_inventory and not (data and data.is_absolute()):
            raise InputError(
                f"{self.name} keeps its files on each host, so give --data a whole path"
            )

    def storage(self) -> Task:
        folder = (self.options.data or Path(f"{self.name}-data")).expanduser().absolute()
        kept = {"data": str(folder)} if self.options.listen else {}
        return {"syncs": not self.options.no_sync, **kept}


def check_new_file(path: Path, app: str) -> None:
    """For a testbed that is here."""
    if path.exists() or path.is_symlink():
        raise InputError(f"{path} already exists, and {app} never overwrites a file")
    if not path.absolute().parent.is_dir():
        raise InputError(f"there is no folder {path.parent}")
