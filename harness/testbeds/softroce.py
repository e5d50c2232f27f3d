"""The `softroce` testbed: three nodes in one QEMU guest, reached over SSH like any others."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nictune.harness.building import build_here
from nictune.harness.errors import say
from nictune.harness.guest.machine import ADDRESSES, Guest, boot_guest
from nictune.harness.nodes import Node
from nictune.harness.testbeds.inventory import Card
from nictune.harness.testbeds.local import builds_dir

NAME = "softroce"
# Tells a workflow's steps of the guest that their owner has booted.
GUEST_VARIABLE = "NICTUNE_GUEST"


def connection(guest: Guest) -> dict[str, Any]:
    """Ansible's variables for any node in the guest, whatever the user's SSH configuration."""
    options = {
        "UserKnownHostsFile": guest.known_hosts,
        "StrictHostKeyChecking": "yes",
        "IdentitiesOnly": "yes",
        "IdentityAgent": "none",
        # An emulator under load can keep sshd waiting for seconds.
        "ServerAliveInterval": 10,
    }
    words = ["-F", "/dev/null", *(f"-o{name}={value}" for name, value in options.items())]
    return {
        "ansible_host": "127.0.0.1",
        "ansible_port": guest.port,
        "ansible_user": "root",
        "ansible_timeout": 60,
        "ansible_ssh_private_key_file": str(guest.key),
        "ansible_ssh_args": shlex.join(words),
    }


def guest_card() -> Card:
    """Within `running_guest`, or in a process started there."""
    guest = Guest.model_validate_json(os.environ[GUEST_VARIABLE])
    nodes = {
        role: Node.model_validate(
            {"name": f"{NAME}-{role}", "role": role, "address": address}
            | {"connection": connection(guest)}
        ).model_copy(update={"home": str(builds_dir())})
        for role, address in ADDRESSES.items()
    }
    return Card(NAME, nodes["host"], nodes["soc"], (nodes["client"],))


@contextmanager
def running_guest() -> Iterator[Guest]:
    """The guest sees this computer's files, so it finds a build that would take it minutes."""
    build_here(builds_dir())
    say("Booting the guest")
    with boot_guest() as guest:
        os.environ[GUEST_VARIABLE] = guest.model_dump_json()
        try:
            yield guest
        finally:
            del os.environ[GUEST_VARIABLE]
