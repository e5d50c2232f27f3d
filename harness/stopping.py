"""Reasons to stop early."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Names the process on whose behalf a workflow step runs. When that one is gone, the step stops.
OWNER_VARIABLE = "NICTUNE_OWNER_PID"


def owner_is_gone() -> bool:
    owner = os.environ.get(OWNER_VARIABLE)
    if not owner:
        return False
    try:
        return Path(f"/proc/{owner}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except (FileNotFoundError, ProcessLookupError):
        return True


@contextmanager
def _handled_by(own: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    numbers = [number for number in STOP_SIGNALS if signal.getsignal(number) != signal.SIG_IGN]
    saved = {number: signal.signal(number, own) for number in numbers}
    try:
        yield
    finally:
        for number, handler in saved.items():
            signal.signal(number, handler)


@contextmanager
def catching_stop_signals() -> Iterator[list[int]]:
    """Signals only ask for a stop, so that the nodes are always cleaned up first."""
    caught: list[int] = []
    with _handled_by(lambda number, _: caught.append(number)):
        yield caught


@contextmanager
def stop_signals_interrupt() -> Iterator[None]:
    """Each raises KeyboardInterrupt, so that what is open gets closed."""
    with _handled_by(signal.default_int_handler):
        yield
