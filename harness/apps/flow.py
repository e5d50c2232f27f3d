"""A user's flow, compiled to one of their own apps."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nictune.harness.apps.app import LOAD, SCHEDULING, ActorApp
from nictune.harness.apps.options import Options
from nictune.harness.apps.own import check_request
from nictune.harness.building import build_own_app
from nictune.harness.errors import InputError
from nictune.harness.flow.compiler import compile_file
from nictune.harness.flow.emit import FILE_NAME, emit
from nictune.harness.flow.graph import Graph
from nictune.harness.flow.parts import Device
from nictune.harness.flow.plan import Plan
from nictune.harness.jobs import OWN_PROGRAM, Task
from nictune.harness.scratch import scratch_folder
from nictune.harness.sources import headers_beside
from nictune.harness.testbed import MAX_WORKERS, Testbed
from nictune.harness.testbeds.choice import Choice
from nictune.harness.testbeds.local import builds_dir

ROLES = {Device.NIC: "soc", Device.CPU: "host"}
# A flow's actors never move.
OPTIONS = ("design", *(name for name in SCHEDULING if name not in ("migration", "static")))


@dataclass(frozen=True)
class Generated:
    """The C of a flow under some designs, and the headers beside the flow's file."""

    path: Path
    sources: Mapping[str, bytes]

    @classmethod
    def of(
        cls, path: Path, graph: Graph, plans: Sequence[Plan], profiles: bool = False
    ) -> "Generated":
        text = os.fsencode(emit(graph, plans, profiles))
        return cls(path, {FILE_NAME: text, **headers_beside(path)})

    def program(self) -> bytes:
        with scratch_folder() as folder:
            for name, content in self.sources.items():
                (folder / name).write_bytes(content)
            return build_own_app(folder / FILE_NAME, builds_dir(), self.path)

    def files(self, is_here: bool) -> dict[str, bytes]:
        """Other nodes compile it themselves, since their processors may differ."""
        files = {"program": self.program()} if is_here else self.sources
        return {f"{OWN_PROGRAM}/{name}": content for name, content in files.items()}


class FlowApp(ActorApp):
    name = OWN_PROGRAM

    def __init__(
        self,
        path: Path,
        graph: Graph,
        plan: Plan,
        options: Options,
        most_workers: Mapping[Device, int] | None = None,
    ):
        is_host_only = options.host_only or not plan.cores(Device.NIC)
        super().__init__(replace(options, host_only=is_host_only))
        self.path, self.graph, self.plan = path, graph, plan
        self.most_workers = most_workers or {}
        self._files: Mapping[str, bytes] = {}

    @classmethod
    def of_file(cls, path: Path, options: Options) -> "FlowApp":
        if options.serves:
            options.allow_only(f"{path} while it serves", "listen", "feed", *OPTIONS)
        else:
            options.allow_only(str(path), "request", *LOAD, *OPTIONS)
        check_request(options)
        compiled = compile_file(path, options.design)
        if compiled.plan.is_fed and not options.feed:
            raise InputError(f"{path} has from_app or to_app, so give it a --feed FILE")
        if options.feed and not compiled.plan.is_fed:
            raise InputError(f"{path} has neither from_app nor to_app, so it takes no --feed")
        if options.listen and not compiled.plan.front:
            raise InputError(f"{path} has no from_net, so it takes no --listen")
        if options.request is not None and "prepare" in compiled.graph.program.load.bodies:
            raise InputError(f"{path} prepares a load of its own, so it takes no --request")
        return cls(path, compiled.graph, compiled.plan, options)

    @property
    def title(self) -> str:
        return self.path.name

    def check(self, choice: Choice) -> None:
        feed = self.options.feed
        if feed and not choice.is_here and not feed.is_absolute():
            raise InputError("--feed is on the host, so give a whole path")
        self.carry(Generated.of(self.path, self.graph, [self.plan]), choice.is_here)

    def carry(self, generated: Generated, is_here: bool) -> None:
        self._files = generated.files(is_here)

    def files(self) -> Mapping[str, bytes]:
        return self._files

    def available_workers(self, testbed: Testbed, device: Device) -> int:
        most = min(testbed.cores(ROLES[device]), self.most_workers.get(device, MAX_WORKERS))
        has_room = not self.options.threads and not self._shares_cores(testbed, MAX_WORKERS)
        return most if has_room else min(most, self.threads(testbed))

    def workers(self, testbed: Testbed, device: Device) -> int:
        """One for each core of a segment and one for the channel, as far as there are any."""
        plan = self.plan
        if self.options.host_only:
            wanted = sum(map(plan.cores, Device)) if device == Device.CPU else 0
        else:
            wanted = plan.cores(device) + bool(plan.cores(Device.CPU)) * bool(plan.cores(device))
        return min(wanted, self.available_workers(testbed, device)) if wanted else 1

    def task(self, testbed: Testbed) -> Task:
        options, front = self.options, self.plan.front
        workers = {
            f"{role}_threads": self.workers(testbed, device) for device, role in ROLES.items()
        }
        gates = min(front.cores if front else 1, workers[f"{self.front}_threads"])
        return {
            **self.graph.program.task,
            **self.scheduling(testbed),
            **self.load(testbed),
            **workers,
            "queues": 1 if options.listen else min(gates, testbed.queues_to(self.front)),
            "request": options.request,
            "feed": str(options.feed.expanduser().absolute()) if options.feed else None,
        }
