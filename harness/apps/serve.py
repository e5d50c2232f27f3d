"""Keeps an app serving. Each server is a launch of its own, and fails and restarts alone."""

import secrets
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path

from nictune.harness.addresses import free_ports
from nictune.harness.apps.app import App
from nictune.harness.errors import NictuneError, say
from nictune.harness.jobs import Job, Task
from nictune.harness.launch import TICK_S, Deployment, Launch
from nictune.harness.stopping import catching_stop_signals, owner_is_gone
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds.servers import servers_apart, with_servers

MAX_RESTARTS = 5  # of one server within
FAILURE_MEMORY_S = 120
ACTOR_FAILURE = ": the actor "  # runtime/actors/watchdog.c
MESH_PORT_OFFSET = 10  # from the control port


@dataclass
class Server:
    title: str
    testbed: Testbed
    task: Task
    folder: Path
    deployment: Deployment | None = None
    ending: Future[str | None] | None = None  # gives its failure
    starts: int = 0
    is_listening: bool = False
    news_told: int = 0
    failed_at_s: list[float] = field(default_factory=list)

    @property
    def places(self) -> str:
        return " and ".join(filter(None, map(self.task.get, ("listen", "feed"))))


def _mesh(testbeds: Sequence[Testbed], front: str) -> dict[str, str]:
    if testbeds[0].rdma:
        ports = [int(one.control.rpartition(":")[2]) + MESH_PORT_OFFSET for one in testbeds]
    else:
        ports = free_ports(len(testbeds))
    return {
        f"mesh{n}.0": f"{one.member(front).address}:{port}"
        for n, (one, port) in enumerate(zip(testbeds, ports, strict=True))
    }


def _listen(testbeds: Sequence[Testbed], number: int, front: str, given: str) -> str:
    """Further servers take the same port on other machines, and any on the same."""
    host, _, port = given.rpartition(":")
    own, first = (testbeds[n].member(front) for n in (number, 0))
    if own.machine == first.machine:
        return f"{host}:{0 if number else port}"
    is_everywhere = host in ("0.0.0.0", "[::]", "127.0.0.1", "[::1]", "localhost")
    return f"{host if is_everywhere else own.address}:{port}"


def _servers(app: App, cards: Sequence[Testbed], scratch: Path) -> list[Server]:
    task, front = app.task(with_servers(cards, app.servers)), app.front
    if app.servers == 1:
        return [Server(app.title, cards[0], task, scratch)]
    testbeds = servers_apart(cards, app.servers)
    task |= _mesh(testbeds, front) | {"lanes": 1}
    return [
        Server(
            f"{app.title}'s server {n + 1}",
            testbed,
            task | {"server": n, "listen": _listen(testbeds, n, front, task["listen"])},
            scratch / str(n),
        )
        for n, testbed in enumerate(testbeds)
    ]


class _Keeper:
    def __init__(self, app: App, servers: list[Server], tuning: str | None):
        self.app, self.servers, self.tuning = app, servers, tuning
        # With the job's seed, this makes the key by which the servers know each other.
        self.secret = secrets.token_hex(32)
        self.has_served = False
        # A hung node takes longer to give up than the other servers' leases last.
        self.closer = ThreadPoolExecutor(len(servers))

    def start(self, server: Server) -> None:
        job = Job(name=self.app.name, program=self.app.name, seed=1, groups=[[server.task]])
        server.starts += 1
        server.is_listening, server.news_told = False, 0
        place = server.folder / str(server.starts)
        launch = Launch(server.testbed, [job], place, self.tuning, files=self.app.files())
        server.deployment = Deployment(replace(launch, has_telemetry=True, secret=self.secret))

    def listen_to(self, server: Server, deployment: Deployment) -> None:
        journal = deployment.launch.journal(deployment.launch.jobs[0])
        if not server.is_listening and (notes := journal.note("started")) is not None:
            server.is_listening = True
            if server.task["listen"]:  # its clients will look for it there again
                server.task["listen"] = notes[
                    "client" if self.app.listens_on_client else self.app.front
                ]["listening"]
            if self.has_served:
                say(f"{server.title} is back on {server.places}")
        for text in journal.news()[server.news_told :]:
            say(f"{server.title}: {text}")
            server.news_told += 1

    def announce(self) -> None:
        self.has_served = True
        first, *others = self.servers
        say(f"{self.app.title} is listening on {first.places}; stop it with Ctrl-C")
        for server in others:
            say(f"  {server.title} serves on {server.places}")
        for server in self.servers:
            if server.deployment:
                say(f"  live statistics: {server.deployment.telemetry_command(self.app.front)}")

    def restart(self, server: Server, failure: str) -> None:
        """A lone server's failure is the app's, unless it was only an actor's."""
        now_s = time.monotonic()
        server.failed_at_s = [t for t in server.failed_at_s if t > now_s - FAILURE_MEMORY_S]
        server.failed_at_s.append(now_s)
        if not self.has_served or (len(self.servers) == 1 and ACTOR_FAILURE not in failure):
            raise NictuneError(failure)
        if len(server.failed_at_s) <= MAX_RESTARTS:
            say(f"{server.title} is restarting: {failure}")
            self.start(server)
            return
        say(f"{server.title} has restarted {MAX_RESTARTS} times, and stays down: {failure}")
        if not any(one.deployment or one.ending for one in self.servers):
            raise NictuneError(failure)

    def tick(self) -> None:
        for server in self.servers:
            if (ending := server.ending) and ending.done():
                server.ending = None
                self.restart(server, ending.result() or "it has ended by itself")
            if not (deployment := server.deployment):
                continue
            self.listen_to(server, deployment)
            if deployment.has_ended():
                server.deployment, server.ending = None, self.closer.submit(deployment.close)
            else:
                deployment.keep_alive()
        if not self.has_served and all(one.is_listening for one in self.servers):
            self.announce()


def serve(app: App, cards: Sequence[Testbed], scratch: Path, tuning: str | None) -> None:
    """Until a stop signal."""
    keeper = _Keeper(app, _servers(app, cards, scratch), tuning)
    with catching_stop_signals() as caught:
        try:
            for server in keeper.servers:
                keeper.start(server)
            while not caught and not owner_is_gone():
                time.sleep(TICK_S / 2)
                keeper.tick()
        finally:
            running = [one.deployment for one in keeper.servers if one.deployment]
            for deployment in running:
                deployment.end()
            for deployment in running:
                deployment.close()
            keeper.closer.shutdown()
    say(f"{app.title} has stopped")
