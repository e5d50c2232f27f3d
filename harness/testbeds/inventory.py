"""Reads an Ansible inventory, and sorts its nodes into cards."""

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from nictune.harness.errors import InputError, first_problem
from nictune.harness.files import read_text
from nictune.harness.nodes import Node, Variables
from nictune.harness.paths import ROOT
from nictune.harness.scratch import scratch_folder
from nictune.harness.testbed import ROLES

PREFIX = "nictune_"
MAX_CHARACTERS = 2**20
MAX_NODES = 512
MAX_CLIENTS = 16
TIMEOUT_S = 30
# A name becomes a folder's, and an option of ssh's.
NAME_PATTERN = r"\w[\w.:-]{0,99}"
PLUGINS = {".yaml": "yaml", ".yml": "yaml", ".json": "yaml", ".ini": "ini"}
KEY_FILES = ("ansible_ssh_private_key_file", "ansible_private_key_file")


@dataclass(frozen=True)
class Card:
    """The nodes that one tune needs."""

    name: str
    host: Node
    soc: Node | None
    clients: tuple[Node, ...]

    @property
    def nodes(self) -> list[Node]:
        return [self.host, *([self.soc] if self.soc else []), *self.clients]


def _complaint(errors: str, copy: Path) -> str:
    """Ansible says what is wrong and where in its first warning, and then only its effects."""
    said = re.search(r"Failed to parse inventory with .*? plugin: (.*)|\[ERROR\]: (.*)", errors)
    reason = said[1] or said[2] if said else errors.strip().rpartition("\n")[2]
    return reason.replace(f"{copy}:", "line ").replace(f"{copy.parent}/", "")[:300]


def _yaml_place(text: str) -> str:
    """Ansible does not say where a file's syntax is wrong."""
    try:
        yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        return f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
    except (yaml.YAMLError, RecursionError):
        pass
    return ""


def _list(copy: Path, plugins: str) -> subprocess.CompletedProcess[str]:
    settings = {
        "ANSIBLE_HOME": str(copy.parent),
        "ANSIBLE_CONFIG": str(ROOT / "playbooks" / "ansible.cfg"),
        "ANSIBLE_INVENTORY_ENABLED": plugins,
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
        "ANSIBLE_DUPLICATE_YAML_DICT_KEY": "error",
        "ANSIBLE_NOCOLOR": "true",
        "LC_ALL": "C.UTF-8",
    }
    return subprocess.run(
        [sys.executable, "-P", "-m", "ansible", "inventory", "--list", "-i", copy],
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=TIMEOUT_S,
    )


def _listing(path: Path) -> dict[str, Any]:
    """As Ansible itself reads the file, with the group_vars and host_vars beside it."""
    text = read_text(path)
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{path} is over the limit of 1 MiB for an inventory")
    # A copy, since Ansible trips over a byte-order mark, and over a `$` or a comma in a path.
    with scratch_folder() as scratch:
        copy = scratch / "inventory"
        copy.write_bytes(text.encode())
        for name in ("group_vars", "host_vars"):
            copy.with_name(name).symlink_to(path.absolute().with_name(name))
        try:
            done = _list(copy, PLUGINS.get(path.suffix.lower(), "yaml,ini"))
        except subprocess.TimeoutExpired:
            raise InputError(f"{path}: Ansible could not read it in {TIMEOUT_S} s") from None
    if done.returncode:
        reason = _complaint(done.stderr, copy)
        raise InputError(f"{path}{_yaml_place(text) if 'YAML' in reason else ''}: {reason}")
    return dict(json.loads(done.stdout))


def _hosts_of(listing: dict[str, Any], group: str) -> Iterator[str]:
    yield from listing.get(group, {}).get("hosts", [])
    for child in listing.get(group, {}).get("children", []):
        yield from _hosts_of(listing, child)


def _own_variables(variables: dict[str, Any]) -> dict[str, Any]:
    own = {name.removeprefix(PREFIX): v for name, v in variables.items() if name.startswith(PREFIX)}
    for name in own.keys() - Variables.model_fields.keys():
        close = get_close_matches(name, Variables.model_fields, 1)
        hint = "".join(f"; did you mean {PREFIX}{one}?" for one in close)
        raise ValueError(f"there is no variable {PREFIX}{name}{hint}")
    if own.get("address") is None:
        raise ValueError(f"it needs {PREFIX}address, the IP address of its RDMA interface")
    return own


def _connection(path: Path, variables: dict[str, Any]) -> dict[str, Any]:
    kept = {name: v for name, v in variables.items() if not name.startswith(PREFIX)}
    if kept.get("ansible_connection", "ssh") not in ("ssh", "local"):
        raise ValueError("ansible_connection must be ssh or local")
    for name in kept.keys() & KEY_FILES:
        if isinstance(kept[name], str) and not kept[name].startswith("{{"):
            kept[name] = str(path.absolute().parent / Path(kept[name]).expanduser())
    return kept


def _node(path: Path, name: str, role: str, variables: dict[str, Any]) -> Node:
    try:
        if not re.fullmatch(NAME_PATTERN, name, re.ASCII):
            raise ValueError("a name has at most 100 ASCII letters, digits, and . : - or _")
        connection = _connection(path, variables)
        become = connection.pop("ansible_become", False)
        stated = {"name": name, "role": role, "become": become, "connection": connection}
        return Node.model_validate(_own_variables(variables) | stated)
    except ValidationError as error:
        problem = first_problem(error)
        prefix = "ansible_" if problem.startswith("become") else PREFIX
        raise InputError(f"{path}: {name}: {prefix}{problem}") from None
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: {name}: {error}") from None


def _nodes(path: Path) -> dict[str, dict[str, Node]]:
    listing = _listing(path)
    names = {role: list(dict.fromkeys(_hosts_of(listing, role))) for role in ROLES}
    everyone = [name for own in names.values() for name in own]
    if len(everyone) > MAX_NODES:
        raise InputError(f"{path} has {len(everyone)} nodes, over the limit of {MAX_NODES}")
    for role in ("client", "host"):
        if not names[role]:
            raise InputError(f"{path} has no node in the group {role}")
    if twice := next((name for name in everyone if everyone.count(name) > 1), None):
        raise InputError(f"{path}: {twice} has two roles; give it a second name for the other")
    variables = listing["_meta"]["hostvars"]
    return {
        role: {name: _node(path, name, role, variables.get(name, {})) for name in own}
        for role, own in names.items()
    }


def _socs_by_host(path: Path, nodes: dict[str, dict[str, Node]]) -> dict[str, Node]:
    found: dict[str, Node] = {}
    only_host = next(iter(nodes["host"])) if len(nodes["host"]) == 1 else None
    for soc in nodes["soc"].values():
        host = soc.host or only_host
        if host is None or host not in nodes["host"]:
            raise InputError(f"{path}: {soc.name} needs {PREFIX}host, naming one of the group host")
        if found.setdefault(host, soc) is not soc:
            raise InputError(f"{path}: {host} has two socs; give it a name for each card")
    return found


def _clients(path: Path, host: Node, clients: dict[str, Node]) -> tuple[Node, ...]:
    names = list(dict.fromkeys(host.clients or clients))
    if stranger := next((name for name in names if name not in clients), None):
        raise InputError(f"{path}: {host.name}: {stranger} is not in the group client")
    if len(names) > MAX_CLIENTS:
        raise InputError(
            f"{path}: a card has at most {MAX_CLIENTS} clients; choose with {PREFIX}clients"
        )
    return tuple(clients[name] for name in names)


def read_cards(path: Path) -> list[Card]:
    """One for each host, whose name it has."""
    nodes = _nodes(path)
    socs = _socs_by_host(path, nodes)
    return [
        Card(name, host, socs.get(name), _clients(path, host, nodes["client"]))
        for name, host in nodes["host"].items()
    ]
