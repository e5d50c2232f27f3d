"""The controller's connection to an agent or an app's process (runtime/pool/door.h)."""

import asyncio
import hmac
import json
import secrets
from typing import Any

TIMEOUT_S = 30
STARTING_S = 300  # an app may compile rules or patterns before it answers
MAX_LINE_BYTES = 2**18

Message = dict[str, Any]


class LinkError(Exception):
    """It is gone, silent, or not who it should be."""


class RefusalError(Exception):
    """Its answer to an order."""


def prove(secret: str, speaker: str, challenge: str) -> str:
    return (
        hmac.new(secret.encode(), f"{speaker} {challenge}".encode(), "sha256").hexdigest().upper()
    )


class Link:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter):
        self._reader, self._writer, self._turn = reader, writer, asyncio.Lock()

    @classmethod
    async def open(
        cls, address: str, name: str, secret: str, patience_s: float = TIMEOUT_S
    ) -> "Link":
        host, _, port = address.rpartition(":")
        try:
            async with asyncio.timeout(min(patience_s, TIMEOUT_S)):
                link = cls(
                    *await asyncio.open_connection(host.strip("[]"), port, limit=MAX_LINE_BYTES)
                )
        except OSError as error:
            raise LinkError(
                f"{name} does not answer at {address}: {error.strerror or 'timed out'}"
            ) from None
        theirs, ours = (
            (await link._exchange(None, patience_s)).get("challenge"),
            secrets.token_hex(32),
        )
        hello = {"proof": prove(secret, f"to {name}", str(theirs)), "challenge": ours}
        proof = str((await link._exchange(hello, min(patience_s, TIMEOUT_S))).get("proof"))
        if not hmac.compare_digest(
            proof.encode(errors="replace"), prove(secret, name, ours).encode()
        ):
            link.close()
            raise LinkError(f"what answers at {address} does not know the pool's secret")
        return link

    async def _exchange(self, order: Message | None, patience_s: float) -> Message:
        """Any failure ends it, since a late answer would be taken for the next order's."""
        answer = None
        try:
            async with self._turn, asyncio.timeout(patience_s):
                self._writer.write(json.dumps(order).encode() + b"\n" if order else b"")
                while (line := await self._reader.readline()) == b"\n":
                    pass  # a heartbeat
                answer = json.loads(line)
        except (OSError, ValueError, RecursionError):
            pass
        finally:
            if not isinstance(answer, dict):
                self.close()
        if not isinstance(answer, dict):
            raise LinkError("the connection was lost")
        return answer

    async def ask(self, kind: str, **members: Any) -> Message:
        answer = await self._exchange({"type": kind, **members}, TIMEOUT_S)
        if "error" in answer:
            raise RefusalError(answer["error"])
        return answer

    def close(self) -> None:
        self._writer.close()
