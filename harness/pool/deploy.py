"""Ansible starts the agents, and sends them the files that only SSH may carry."""

import json
import secrets
import shutil
import tarfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from nictune.harness.building import ROLES_DIR
from nictune.harness.errors import NictuneError
from nictune.harness.jobs import own_file_among
from nictune.harness.playbook import Playbook, scratch_for
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.nodes import variables_of
from nictune.harness.pool.state import AppState, Node, PoolState
from nictune.harness.sources import pack, pack_sources

START_TASK = "Start the agent"
TIMEOUT_S = 1900  # past a build's
AGENT_EAL = ["--no-huge", "-m", "16"]


def _folders(node: Node, label: str = "") -> dict[str, str]:
    own = Path(f"nictune-pool-{node.token}", label)
    return {"nictune_run_dir": f"/dev/shm/{own}", "nictune_work_dir": f"/tmp/{own}"}


def _play(
    state: PoolState, nodes: Sequence[Node], stage: Callable[[Node, Path], dict[str, Any]]
) -> Playbook:
    """`stage` writes a node's archive, and gives its variables. A node may fail alone."""
    hosts = {node.host: variables_of(state, node) for node in nodes}
    with scratch_for(hosts) as scratch:
        for number, node in enumerate(nodes):
            archive = scratch.folder / f"files{number}.tar"
            hosts[node.host] |= stage(node, archive) | {"nictune_files": str(archive)}
        sources = scratch.folder / "sources.tar"
        shared = {"nictune_sources": str(sources), "nictune_source_id": pack_sources(sources)}
        playbook, deadline_s = (
            Playbook("pool.yml", scratch, hosts, shared),
            time.monotonic() + TIMEOUT_S,
        )
        try:
            while not playbook.wait(1) and time.monotonic() < deadline_s:
                pass
        finally:
            playbook.cancel()
            playbook.wait(TIMEOUT_S)
        if not playbook.failures and (failure := playbook.failure()):
            raise NictuneError(failure)
    return playbook


def _ending(node: Node) -> dict[str, Any]:
    steps = ["end"] * bool(node.token)
    return {"nictune_steps": steps, "nictune_old_dirs": list(_folders(node).values())}


def end_agents(state: PoolState, nodes: Sequence[Node]) -> None:
    _play(state, nodes, lambda node, _: _ending(node))


def start_agents(pool: PoolFolder, state: PoolState, nodes: Sequence[Node]) -> list[str]:
    """In place of any earlier. Gives each its address, and returns why some did not start."""

    def stage(node: Node, archive: Path) -> dict[str, Any]:
        steps, node.token = _ending(node), secrets.token_hex(8)
        steps["nictune_steps"].append("start")
        run_dir, work_dir = _folders(node).values()
        own = {"work_dir": work_dir, "tuning": node.tuning and f"{run_dir}/tuning.json"}
        task = {"name": node.name, "node": node.description | own, "shared_cores": True}
        job = {"task": task | {"lease_s": state.settings.lease_s}}
        files = {
            "jobs.json": json.dumps(
                {"secret": pool.secret_path.read_text(), "jobs": {"agent": job}}
            ),
            "agent.sh": (ROLES_DIR / "agent" / "files" / "agent.sh").read_text(),
            "tuning.json": node.tuning or "",
        }
        pack({name: text.encode() for name, text in files.items()}, archive)
        plain = {name: v for name, v in node.description.items() if name not in ("doca", "verbs")}
        return (
            steps
            | _folders(node)
            | {"nictune_node": plain | {"run_dir": run_dir, "eal": AGENT_EAL}}
        )

    playbook = _play(state, nodes, stage)
    for node in nodes:
        # A login script may print something first.
        said = playbook.outputs.get((START_TASK, node.host), {}).get("stdout", "").split()
        node.address = said[-1] if said else ""
    return [str(failure) for failure in playbook.failures]


def send_files(pool: PoolFolder, state: PoolState, nodes: Sequence[Node], app: AppState) -> None:
    """Those that the pool's folder has for the app, if any."""
    if not nodes or not pool.files_path(app).exists():
        return
    with tarfile.open(pool.files_path(app)) as files:
        own_file = own_file_among(files.getnames())

    def stage(node: Node, archive: Path) -> dict[str, Any]:
        shutil.copy(pool.files_path(app), archive)
        return _folders(node, app.label) | {"nictune_steps": ["send"], "nictune_own_file": own_file}

    if failures := _play(state, nodes, stage).failures:
        raise NictuneError(str(failures[0]))
