"""Keeps one app's processes running on all nodes, and its entry on the latest plan."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field

from nictune.harness.errors import NictuneError, say
from nictune.harness.pool.agents import Agent
from nictune.harness.pool.decisions import Decision, make_do
from nictune.harness.pool.health import Health
from nictune.harness.pool.link import STARTING_S, Link, LinkError, Message, RefusalError
from nictune.harness.pool.state import AppState, PoolState

ENTRY_POLL_S, CARD_POLL_S = 0.025, 0.1
MAX_RESTARTS, FAILURE_MEMORY_S = 5, 120
RATE_WINDOW_S = 0.5
MEETING_S = 5
MAX_NAP_US = 2000
# Where cores share this computer's CPUs, one that polls in vain takes time from all else.
NAP_AFTER_US, SHARED_NAP_AFTER_US = 1000, 10


@dataclass
class Process:
    link: Link | None = None
    hello: Message = field(default_factory=dict)
    status: Message = field(default_factory=dict)
    failure: str | None = None  # of its last life
    failed_at_s: list[float] = field(default_factory=list)

    @property
    def has_given_up(self) -> bool:
        recent = [at_s for at_s in self.failed_at_s if at_s > time.monotonic() - FAILURE_MEMORY_S]
        return len(recent) > MAX_RESTARTS


class Service:
    """While the app has no profile, its plans are the caller's to make."""

    def __init__(
        self, pool: PoolState, app: AppState, agents: Sequence[Agent], save: Callable[[], None]
    ):
        self.pool, self.app, self.agents, self.save = pool, app, agents, save
        self.processes = [Process() for _ in agents]
        self.health = Health(pool.settings.failover_ms / 1e3 + 2 * CARD_POLL_S)
        self.up: set[int] = set(range(len(pool.cards))) - set(app.down)
        self.samples: deque[tuple[int, int]] = deque(maxlen=int(RATE_WINDOW_S / ENTRY_POLL_S) + 1)
        self.surveying = asyncio.Lock()
        self.has_met, self.met_by_s = False, 0.0
        self.is_stale = False  # other apps have freed something since it fell short
        self.tasks = [asyncio.create_task(self._keep(number)) for number in range(len(agents))]

    @property
    def entry(self) -> Process:
        return self.processes[-1]

    @property
    def achieved_gbps(self) -> float | None:
        if len(self.samples) < 2:
            return None
        (first_ns, first_bytes), (last_ns, last_bytes) = self.samples[0], self.samples[-1]
        return 8 * (last_bytes - first_bytes) / max(last_ns - first_ns, 1)

    def _task(self, number: int) -> Message:
        pool, is_entry = self.pool, number == len(self.pool.cards)
        task = self.app.task | {"servers": len(pool.cards), "lanes": 0, "scheduler": "fcfs"}
        task["nap_after_us"] = SHARED_NAP_AFTER_US if pool.core_share < 1 else NAP_AFTER_US
        task["max_nap_us"] = MAX_NAP_US
        task |= {"shared_cores": True, "silence_us": 1000 * pool.settings.failover_ms}
        if is_entry:
            self.app.term += 1
            self.save()
            return task | {
                "threads": 1,
                "term": self.app.term,
                "backup_us": 1000 * pool.settings.backup_ms,
            }
        card = pool.cards[number]
        return task | {"threads": card.cores, "server": number, "engines": list(card.engines)}

    async def _address(self, number: int) -> str:
        """Of a process that the agent has, or now starts."""
        agent, process, app = self.agents[number], self.processes[number], self.app
        found = (await agent.ask("status"))["apps"].get(app.label, {})
        if "failure" in found:
            process.failure = f"on {agent.node.name}: {found['failure']}"
            process.failed_at_s.append(time.monotonic())
            say(f"{app.name} failed {process.failure}")
            await agent.ask("stop", app=app.label)
        # A capture that has ended is not sent again.
        elif not found and not process.has_given_up and not (app.is_over and process is self.entry):
            order = {"app": app.label, "seed": app.seed, "is_own": app.is_own}
            found = (await agent.ask("start", task=self._task(number), **order))["apps"][app.label]
        if "address" not in found:
            raise LinkError
        return str(found["address"])

    async def _watch(self, process: Process, link: Link) -> None:
        process.hello, process.link, process.failure = await link.ask("hello"), link, None
        told: list[str | None] = []
        self.met_by_s = time.monotonic() + MEETING_S
        while True:
            if told != (addresses := [one.hello.get("mesh") for one in self.processes]):
                await link.ask("peers", addresses=(told := addresses))
            process.status = await link.ask("status")
            if process is self.entry:
                await self._lead(process.status["entry"])
            await asyncio.sleep(ENTRY_POLL_S if process is self.entry else CARD_POLL_S)

    async def _keep(self, number: int) -> None:
        process = self.processes[number]
        while True:
            with suppress(LinkError, RefusalError):
                agent, address = self.agents[number], await self._address(number)
                with closing(
                    await Link.open(address, agent.node.name, agent.secret, STARTING_S)
                ) as link:
                    await self._watch(process, link)
            process.link, process.hello, process.status = None, {}, {}
            if process is self.entry:
                self.samples.clear()
            await asyncio.sleep(CARD_POLL_S)

    def _awaits_cards(self, up: set[int]) -> bool:
        """A new entry waits for those that are still starting, and then a little to hear them."""
        now_s = time.monotonic()
        late = [n for n, agent in enumerate(self.agents[:-1]) if agent.link and n not in up]
        if any(not self.processes[n].status and not self.processes[n].failed_at_s for n in late):
            self.met_by_s = now_s + MEETING_S
        return bool(late) and now_s < self.met_by_s

    async def _lead(self, entry: Message) -> None:
        """A failover, a card's return, or a plan that the entry has missed."""
        app = self.app
        if entry["plan"]:
            self.samples.append((entry["time_ns"], entry["counts"]["frame_bytes"]))
        if entry["is_over"] and not app.is_over:
            app.is_over = True
            self.save()
        if address := self.entry.hello["listening"]:
            app.task["listen"] = address  # its clients will look for it there again
        in_use = {n for n in self.up if entry["plan"] and not entry["down"] >> n & 1}
        heard = [process.status.get("heard") for process in self.processes]
        up = self.health.usable(heard, in_use, time.monotonic())
        if not up or (not entry["plan"] and self._awaits_cards(up)):
            return
        self.has_met = True
        is_current = up == self.up and entry["plan"] == app.plan and up == in_use
        self.up = up
        if app.profile and (not is_current or (self.is_stale and app.shortage)):
            self.is_stale = False
            is_whole = (
                all(card in up for stage in app.places for card, _ in stage) and not app.shortage
            )
            await self.follow(None if is_whole else make_do(self.pool, app, up))

    async def follow(self, decision: Decision | None) -> None:
        """It is on disk before the entry hears of it."""
        app = self.app
        if decision:
            app.placed_gbps, app.places = decision.gbps, decision.places
            app.method, app.shortage = decision.method, decision.shortage
        app.down = [card for card in range(len(self.pool.cards)) if card not in self.up]
        app.plan += 1
        self.save()
        plan = {"number": app.plan, "gbps": app.placed_gbps, "stages": app.places}
        if self.entry.link:
            await self.entry.link.ask("plan", down=sum(1 << card for card in app.down), **plan)

    async def until(self, condition: Callable[[], object]) -> None:
        """Any process's failure meanwhile is the app's."""
        deadline_s = time.monotonic() + STARTING_S
        while not condition():
            if failure := next((one.failure for one in self.processes if one.failure), None):
                raise NictuneError(f"{self.app.name} failed {failure}")
            if not self.agents[-1].link or time.monotonic() > deadline_s:
                raise NictuneError(
                    "the entry or its cards do not answer; `nictune pool up` mends that"
                )
            await asyncio.sleep(ENTRY_POLL_S)

    async def stop(self) -> None:
        for task in self.tasks:
            task.cancel()
        await asyncio.gather(*self.tasks, return_exceptions=True)
        await asyncio.gather(
            *(a.ask("stop", app=self.app.label) for a in self.agents), return_exceptions=True
        )
