"""The controller's view of one node's agent."""

import asyncio
from contextlib import closing, suppress

from nictune.harness.pool.link import Link, LinkError, Message
from nictune.harness.pool.state import Node

POLL_S = 0.2
QUIT_TIMEOUT_S = 20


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
        # A caller that is cancelled would break the link, which others share.
        self.said = await asyncio.shield(self.link.ask(kind, **members))
        return self.said

    async def quit(self) -> bool:
        """Whether it has answered, and then hung up."""
        with suppress(LinkError, TimeoutError):
            async with asyncio.timeout(QUIT_TIMEOUT_S):
                await self.ask("quit")
                while self.link:
                    await asyncio.sleep(POLL_S / 4)
                return True
        return False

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
