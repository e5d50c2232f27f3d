"""The controller's view of one node's agent."""

import asyncio
from contextlib import closing, suppress

from nictune.harness.pool.link import Link, LinkError, Message
from nictune.harness.pool.state import Node

POLL_S = 0.2


class Agent:
    def __init__(self, node: Node, secret: str):
        self.node, self.secret = node, secret
        self.link: Link | None = None
        self.said: Message = {}  # its `pid` and `apps`
        self.tried = asyncio.Event()
        self.task = asyncio.create_task(self._keep_in_touch())

    async def ask(self, kind: str, **members: object) -> Message:
        if not self.link:
            raise LinkError(f"{self.node.name} does not answer")
        self.said = await self.link.ask(kind, **members)
        return self.said

    async def _keep_in_touch(self) -> None:
        """Its lease lasts while this is connected."""
        while True:
            with (
                suppress(LinkError),
                closing(await Link.open(self.node.address, self.node.name, self.secret, 5)) as link,
            ):
                self.link = link
                while await self.ask("status"):
                    self.tried.set()
                    await asyncio.sleep(POLL_S)
            self.link, self.said = None, {}
            self.tried.set()
            await asyncio.sleep(POLL_S)
