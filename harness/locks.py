"""Two measurements that share a computer would measure each other."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import quote

from filelock import FileLock, Timeout

from nictune.harness.errors import NictuneError, say
from nictune.harness.paths import cache_dir
from nictune.harness.testbed import Testbed

LOCK_TIMEOUT_S = 3600


@contextmanager
def exclusive(testbed: Testbed) -> Iterator[None]:
    """Everyone takes the locks in one order, so none waits for another for ever."""
    with ExitStack() as held:
        for name in sorted(testbed.locks):
            lock = FileLock(cache_dir() / "locks" / quote(name, safe=""))
            try:
                held.enter_context(lock.acquire(timeout=0))
                continue
            except Timeout:
                say(f"Waiting for another tune to finish measuring on {testbed.name}")
            try:
                held.enter_context(lock.acquire(timeout=LOCK_TIMEOUT_S))
            except Timeout:
                raise NictuneError(f"another tune has held {testbed.name} for an hour") from None
        yield
