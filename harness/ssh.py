"""How Ansible reaches a node, and how the harness shares that connection."""

import shlex
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from pathlib import Path
from typing import Any

from nictune.harness.nodes import Node

# Every BlueField has this address on the link that rshim makes to its host.
RSHIM_NETWORK = ip_network("192.168.100.0/24")
RSHIM_ADDRESS = "192.168.100.2"
SHARING = "-o ControlMaster=auto -o ControlPersist=20"
# A dead node is noticed in about 8 s. ssh keeps the first value, so the user's own win.
PATIENCE = "-o ServerAliveInterval=2 -o ServerAliveCountMax=3 -o LogLevel=ERROR"
OPTION_VARIABLES = ("ansible_ssh_args", "ansible_ssh_common_args", "ansible_ssh_extra_args")
PASSWORDS = ("ansible_password", "ansible_ssh_pass", "ansible_ssh_password")
FLAGS = {
    "-p": ("ansible_port", "ansible_ssh_port"),
    "-l": ("ansible_user", "ansible_ssh_user"),
    "-i": ("ansible_ssh_private_key_file", "ansible_private_key_file"),
}
EXIT_TIMEOUT_S = 5


def is_local(variables: Mapping[str, Any]) -> bool:
    return bool(variables.get("ansible_connection") == "local")


def _own_options(node: Node) -> str:
    return " ".join(str(node.connection.get(name, "")) for name in OPTION_VARIABLES)


def _jumps(soc: Node) -> bool:
    if soc.jump is not None:
        return soc.jump
    address = str(soc.connection.get("ansible_host", RSHIM_ADDRESS))
    try:
        return ip_address(address) in RSHIM_NETWORK and "proxy" not in _own_options(soc).lower()
    except ValueError:
        return False


def _through(host: Node) -> list[str]:
    """Unlike ProxyJump, this can give the host its own key and options."""
    if is_local(host.connection):
        return []
    words = ["ssh", *shlex.split(f"{_own_options(host)} {PATIENCE} -o BatchMode=yes")]
    for flag, names in FLAGS.items():
        values = [str(host.connection[name]) for name in names if name in host.connection]
        words += [flag, values[0]] if values else []
    target = str(host.connection.get("ansible_host", host.name))
    command = shlex.join([*words, "-o", "ConnectTimeout=8"]).replace("%", "%%")
    return ["-o", f"ProxyCommand={command} -W '[%h]:%p' -- {shlex.quote(target)}"]


def node_variables(node: Node, host: Node) -> dict[str, Any]:
    """For the playbooks. `host` is that of the node's card."""
    variables = {"nictune_become": node.become, "nictune_home": node.home or ""}
    if is_local(node.connection):
        return node.connection | variables
    # A question would wait for ever, since nobody sees it.
    words = [] if node.connection.keys() & PASSWORDS else ["-o", "BatchMode=yes"]
    defaults: dict[str, Any] = {}
    if node.role == "soc" and _jumps(node):
        defaults["ansible_host"] = RSHIM_ADDRESS
        # All cards have one address, but each has its own key.
        words += ["-o", f"HostKeyAlias={node.name}", "-o", "StrictHostKeyChecking=accept-new"]
        words += _through(host)
    options = f"{SHARING} {_own_options(node)} {PATIENCE} {shlex.join(words)}"
    plain = {name: v for name, v in node.connection.items() if name not in OPTION_VARIABLES}
    return defaults | plain | variables | {"ansible_ssh_args": options}


def over_master(socket: Path, *words: str) -> list[str]:
    """ssh on the connection that Ansible has open at `socket`, and on no other."""
    return ["ssh", "-F", "/dev/null", "-S", str(socket), "-o", "ProxyCommand=false", *words]


def close_master(socket: Path) -> None:
    if socket.exists():
        with suppress(subprocess.TimeoutExpired):
            command = over_master(socket, "-O", "exit", "node")
            subprocess.run(command, capture_output=True, timeout=EXIT_TIMEOUT_S)
