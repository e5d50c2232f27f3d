"""The commands that reach the nodes through Ansible before they turn to the controller."""

import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock

from nictune.harness.apps.options import Options
from nictune.harness.apps.pipelines import pooled_app
from nictune.harness.building import build_here
from nictune.harness.errors import InputError, NictuneError, say
from nictune.harness.locks import LOCK_TIMEOUT_S
from nictune.harness.pool.client import ask
from nictune.harness.pool.deploy import end_agents, send_files, start_agents
from nictune.harness.pool.file import DEFAULT, PoolFile, read_file
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.nodes import new_state
from nictune.harness.pool.state import AppState, Node, PoolState
from nictune.harness.sources import pack
from nictune.harness.testbeds import local
from nictune.harness.testbeds.choice import Choice

NAME_PATTERN = r"[a-z0-9][a-z0-9_-]{0,29}"


@contextmanager
def _alone(folder: PoolFolder) -> Iterator[None]:
    with FileLock(folder.path / "pool.lock", timeout=LOCK_TIMEOUT_S):
        yield


@contextmanager
def _undone_on_failure(state: PoolState, nodes: Sequence[Node]) -> Iterator[None]:
    """Agents that no controller has heard of would stay for their lease."""
    try:
        yield
    except BaseException:
        end_agents(state, nodes)
        raise


def _create(folder: PoolFolder, state: PoolState) -> None:
    shutil.rmtree(folder.private, ignore_errors=True)
    folder.private.mkdir(0o700)
    folder.secret_path.touch(0o600)
    folder.secret_path.write_text(secrets.token_hex(32))
    with _undone_on_failure(state, state.nodes):
        if failures := start_agents(folder, state, state.nodes):
            raise NictuneError(failures[0])
        folder.write(state)


def _answering(folder: PoolFolder) -> set[str]:
    status = ask(folder, "status")
    return {node["name"] for node in (*status["cards"], status["entry"]) if node["is_up"]}


def _mend(folder: PoolFolder) -> None:
    answering, state = _answering(folder), folder.read()
    if not (nodes := [node for node in state.nodes if node.name not in answering]):
        return
    say(f"Starting the agents of {', '.join(node.name for node in nodes)} again")
    with _undone_on_failure(state, nodes):
        failures = start_agents(folder, state, nodes)
        started = [node for node in nodes if node.address]
        for app in state.apps.values():
            send_files(folder, state, started, app)
        ask(folder, "replace_nodes", nodes=[node.model_dump() for node in started])
    if failures:
        raise NictuneError(failures[0])


def bring_up(folder: PoolFolder, file: Path | None, installs: bool) -> None:
    """Or starts again whatever has ended of the pool that is there."""
    described = read_file(file, PoolFile) if file else DEFAULT
    is_new = not folder.is_up
    state = new_state(described, file or Path(), installs) if file or is_new else folder.read()
    if state.testbed == local.NAME:
        build_here(local.builds_dir())
    if folder.state_path.exists():
        folder.read()  # a file that is no pool's is not written over
    with _alone(folder):
        if not folder.is_up:
            _create(folder, state)
        old = folder.read()
        if (old.testbed, old.settings, old.cards) != (state.testbed, state.settings, state.cards):
            raise InputError(f"another pool is up in {folder.path}; take it down, or give --pool")
        _mend(folder)
        if lost := [node.name for node in old.nodes if node.name not in _answering(folder)]:
            raise NictuneError(
                f"the agent of {lost[0]} has started, but does not answer this computer"
            )


def submit(folder: PoolFolder, what: str, name: str | None, gbps: float, options: Options) -> Any:
    folder.check_is_up()
    state, app = folder.read(), pooled_app(what, options)
    name = (
        name or re.sub(r"[^a-z0-9_-]", "-", Path(app.title).stem.lower()).strip("-_")[:30] or "app"
    )
    if not re.fullmatch(NAME_PATTERN, name):
        raise InputError("--name takes up to 30 small letters, digits, - and _")
    app.check(Choice(state.testbed, state.cards[0].name * (state.testbed != local.NAME)))
    new = AppState(
        name=name,
        seed=secrets.randbits(31),
        is_own=app.is_own,
        task=app.pool_task(),
        target_gbps=gbps,
    )
    with _alone(folder):
        answering = _answering(folder)
        try:
            if files := app.files():
                pack(files, folder.files_path(new))
                state = folder.read()
                send_files(folder, state, [n for n in state.nodes if n.name in answering], new)
            say(f"Profiling {name}")
            return ask(folder, "submit", app=new.model_dump())
        except NictuneError:
            if folder.is_up and new.label not in (one.label for one in folder.read().apps.values()):
                folder.files_path(new).unlink(missing_ok=True)
                ask(folder, "forget", label=new.label)
            raise
