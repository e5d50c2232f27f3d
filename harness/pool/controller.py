"""A pool's controller: python -m nictune.harness.pool.controller FOLDER.

It may end at any moment. The apps go on without it, and the next one finds them from pool.json.
"""

import asyncio
import json
import os
import shutil
import sys
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from nictune.harness.errors import InputError, NictuneError, exit_on_error
from nictune.harness.files import write_document
from nictune.harness.pool import decisions
from nictune.harness.pool.agents import POLL_S, Agent
from nictune.harness.pool.client import SOCKET
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.link import LinkError, Message, RefusalError
from nictune.harness.pool.profiling import take_profile
from nictune.harness.pool.service import Service
from nictune.harness.pool.state import AppState, Node
from nictune.harness.pool.status import describe_app, describe_pool
from nictune.models.pool.problem import ShortageError

MAX_APPS = 64
PAGE_POLL_S = 0.002


class Controller:
    def __init__(self, folder: PoolFolder):
        self.folder, self.pool = folder, folder.read()
        self.secret = folder.secret_path.read_text()
        self.agents = [Agent(node, self.secret) for node in self.pool.nodes]
        self.services = {name: self._serve(app) for name, app in self.pool.apps.items()}
        self.changing = asyncio.Lock()  # one submission or removal at a time
        self.is_ending = self.is_down = False

    def save(self) -> None:
        if not self.is_ending:
            self.folder.write(self.pool)

    def _serve(self, app: AppState) -> Service:
        return Service(self.pool, app, self.agents, self.save)

    def _service(self, name: str) -> Service:
        if name not in self.services:
            known = ", ".join(self.services) or "none"
            raise InputError(f"the pool has no app {name!r}; its apps are: {known}")
        return self.services[name]

    async def _admit(self, app: AppState, gbps: float, up: set[int]) -> decisions.Decision:
        """Only a refusal lets anything else happen meanwhile."""
        try:
            return decisions.decide(self.pool, app, gbps, up)
        except ShortageError as error:
            copies = self.pool.model_copy(deep=True), app.model_copy(deep=True)
            why = await asyncio.to_thread(decisions.refusal, *copies, gbps, set(up), str(error))
        raise InputError(why)

    def _tell_of_room(self) -> None:
        for service in self.services.values():
            service.is_stale = True

    async def status(self) -> Message:
        await asyncio.gather(*(agent.tried.wait() for agent in self.agents))
        return describe_pool(self.pool, self.agents, self.services) | {
            "controller_pid": os.getpid()
        }

    async def submit(self, app: Message) -> Message:
        new = AppState(**app)
        async with self.changing:
            await self.status()
            if new.name in self.services:
                raise InputError(f"the pool already has {new.name}; use `scale`, or another --name")
            if len(self.services) == MAX_APPS:
                raise InputError(f"a pool has at most {MAX_APPS} apps")
            new.profile, up = await take_profile(self.pool, new, self.agents)
            self.folder.profile_path(new.name).parent.mkdir(exist_ok=True)
            write_document(self.folder.profile_path(new.name), new.profile)
            decision = await self._admit(new, new.target_gbps, up)
            new.placed_gbps, new.places, new.method = (
                decision.gbps,
                decision.places,
                decision.method,
            )
            self.pool.apps[new.name] = new
            service = self.services[new.name] = self._serve(new)
            try:
                await service.until(lambda: service.entry.status.get("entry", {}).get("plan"))
                if flaw := service.entry.status["entry"]["flaw"]:
                    raise InputError(f"{new.task['pcap_in']}: {flaw}")
            except NictuneError:
                await self._remove(new.name)
                raise
        return describe_app(service)

    async def scale(self, name: str, gbps: float) -> Message:
        service = self._service(name)
        decision = await self._admit(service.app, gbps, service.up)
        service.app.target_gbps = gbps
        service.samples.clear()
        with suppress(LinkError):  # the entry gets it when it is back
            await service.follow(decision)
        self._tell_of_room()
        return describe_app(service)

    async def _remove(self, name: str) -> None:
        service = self._service(name)
        del self.services[name], self.pool.apps[name]
        self.save()
        await service.stop()
        await self.forget(service.app.label)
        self.folder.files_path(service.app).unlink(missing_ok=True)
        self._tell_of_room()

    async def forget(self, label: str) -> None:
        """The nodes delete that app's files."""
        await asyncio.gather(
            *(a.ask("forget", app=label) for a in self.agents), return_exceptions=True
        )

    async def remove(self, name: str) -> None:
        async with self.changing:
            await self._remove(name)

    async def states(self, name: str, lists: bool) -> Any:
        service, found = self._service(name), list[Any]()
        async with service.surveying:
            if not (link := service.entry.link):
                raise NictuneError(f"the entry of {name} does not answer")
            await link.ask("survey", lists=lists)
            while True:
                page = await link.ask("page")
                found += page["states"] or []
                if page["totals"] is not None:
                    return found if lists else page["totals"]
                await asyncio.sleep(0 if page["states"] else PAGE_POLL_S)

    async def replace_nodes(self, nodes: list[Message]) -> None:
        """Their agents are new."""
        for node in (Node(**one) for one in nodes):
            number = [one.name for one in self.pool.nodes].index(node.name)
            self.agents[number].task.cancel()
            for service in self.services.values():
                if link := service.processes[number].link:
                    link.close()
            self.pool.nodes[number], self.agents[number] = node, Agent(node, self.secret)
        self.save()

    async def down(self) -> list[str]:
        """Returns the nodes that could not be told, whose leases will end them."""
        self.is_ending = True
        await self.status()
        for task in (task for service in self.services.values() for task in service.tasks):
            task.cancel()
        ended = await asyncio.gather(*(agent.quit() for agent in self.agents))
        lost = [
            a.node.name for a, has_ended in zip(self.agents, ended, strict=True) if not has_ended
        ]
        self.folder.state_path.unlink(missing_ok=True)
        shutil.rmtree(self.folder.private, ignore_errors=True)
        self.is_down = True
        return lost

    async def _answer(self, request: Message) -> Message:
        orders: dict[str, Callable[..., Awaitable[Any]]] = {
            order.__name__: order
            for order in (
                self.status,
                self.submit,
                self.scale,
                self.remove,
                self.forget,
                self.states,
                self.replace_nodes,
                self.down,
            )
        }
        try:
            return {"result": await orders[request.pop("type")](**request)}
        except (NictuneError, LinkError, RefusalError, OSError) as error:
            return {"error": str(error), "is_input": isinstance(error, InputError)}

    async def talk(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError):
            if line := await reader.readline():
                writer.write(json.dumps(await self._answer(json.loads(line))).encode() + b"\n")
                await writer.drain()

    async def _stop_strays(self) -> None:
        """A controller that ended in the midst of a submission or removal leaves processes."""
        if self.changing.locked():
            return
        async with self.changing:
            labels = {app.label for app in self.pool.apps.values()}
            strays = [
                (a, n) for a in self.agents for n in a.said.get("apps", ()) if n not in labels
            ]
            await asyncio.gather(
                *(a.ask("forget", app=n) for a, n in strays), return_exceptions=True
            )

    async def run(self) -> None:
        """Until `down`, its folder's removal, or a lease without any agent."""
        heard_s = time.monotonic()
        while not self.is_down and time.monotonic() - heard_s < self.pool.settings.lease_s:
            if not self.folder.secret_path.exists() and not self.is_ending:
                await self.down()
            tasks = (t for s in self.services.values() for t in s.tasks)
            for task in (*tasks, *(agent.task for agent in self.agents)):
                if task.done() and not task.cancelled():
                    task.result()
            heard_s = time.monotonic() if any(agent.link for agent in self.agents) else heard_s
            await self._stop_strays()
            await asyncio.sleep(POLL_S)


async def _main(folder: PoolFolder) -> None:
    import_module("scipy.optimize")  # now, or the first new target would wait for it
    controller = Controller(folder)
    os.chdir(folder.private)  # a socket's path must be short
    server = await asyncio.start_unix_server(controller.talk, SOCKET, limit=2**24)
    with closing(server):
        await controller.run()


if __name__ == "__main__":
    own = PoolFolder(Path(sys.argv[1]))
    with exit_on_error(), suppress(Timeout), FileLock(own.private / "controller.lock", timeout=0):
        asyncio.run(_main(own))
