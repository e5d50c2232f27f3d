"""Ethernet addresses in users' files, and ports to listen on."""

import re
import socket
from contextlib import ExitStack
from typing import Annotated, Any

from pydantic import BeforeValidator

LOOPBACK = "127.0.0.1"


def _mac(text: Any) -> str:
    """Without quotes, YAML reads some addresses as numbers."""
    mac = str(text).strip().lower().replace("-", ":")
    if not re.fullmatch(r"[0-9a-f][02468ace](:[0-9a-f]{2}){5}", mac) or not mac.strip("0:"):
        raise ValueError('it must be a unicast address in quotes, such as "02:00:00:00:00:01"')
    return mac


Mac = Annotated[str, BeforeValidator(_mac)]


def free_ports(count: int) -> list[int]:
    """That many different ones, on LOOPBACK."""
    with ExitStack() as held:
        listeners = [held.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [listener.getsockname()[1] for listener in listeners]
