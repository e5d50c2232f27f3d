"""Starts nodes directly in the softroce guest, from a build, without Ansible."""

import json
import secrets
import shlex
import subprocess
from dataclasses import replace
from functools import cache
from itertools import count
from pathlib import Path

from nodes import wait_for

from nictune.harness.doctor.facts import parse_facts
from nictune.harness.guest.machine import ADDRESSES
from nictune.harness.jobs import Job, Journal
from nictune.harness.nodes import Node
from nictune.harness.paths import ROOT
from nictune.harness.testbeds.inventory import Card
from nictune.harness.testbeds.remote import remote_testbed

BUILD = ROOT / "build" / "release"
PROGRAMS = {
    "probe": "probes/nictune-probe",
    "kv": "runtime/nictune-kv",
    "replicate": "runtime/nictune-replicate",
    "rkvs": "runtime/nictune-rkvs",
}
PORTS = count(20000)


def shell(guest, command, stdin=""):
    done = subprocess.run(
        guest.ssh(command), input=stdin, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@cache
def _facts(ssh, address):
    script = ROOT / "playbooks/roles/survey/files/survey.sh"
    command = [*ssh, shlex.join(["sh", str(script), address])]
    return parse_facts(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def guest_testbed(guest, clients=1, **changes):
    """`changes` has further variables by role. A second client uses the soc's device."""

    def node(name, role, address):
        stated = {"name": name, "role": role, "address": address, "control_port": next(PORTS)}
        return Node.model_validate(stated | changes.get(name, {}))

    host, soc, client = (node(role, role, ADDRESSES[role]) for role in ("host", "soc", "client"))
    others = [node(f"client{n}", "client", ADDRESSES["soc"]) for n in range(2, clients + 1)]
    card = Card("guest", host, soc, (client, *others))
    ssh = tuple(guest.ssh("")[:-1])
    return remote_testbed(card, {one.name: _facts(ssh, str(one.address)) for one in card.nodes})


def with_doca_double(testbed):
    """Its card has another address than the guest's, which has none."""
    members = [
        replace(member, devices={**member.devices, "doca": {}})
        if member.role != "client"
        else member
        for member in testbed.members
    ]
    return replace(testbed, members=members)


class GuestNodes:
    def __init__(self, guest, testbed, name, tasks, program=None):
        self.guest, self.testbed, self.processes = guest, testbed, {}
        self.job = Job(name=name, program=name, seed=1, groups=[[task] for task in tasks])
        self.program = BUILD / (program or PROGRAMS[name])
        self.folder = Path("/dev/shm", f"test-{secrets.token_hex(4)}")

    def __enter__(self):
        jobs = json.dumps({"secret": "the secret", "jobs": {"job": self.job.model_dump()}})
        shell(self.guest, f"mkdir {self.folder}; cat >{self.folder}/jobs.json", jobs)
        return self

    def __exit__(self, *_):
        for name, process in self.processes.items():
            if process.poll() is None:
                self.signal(name, "KILL")
            process.communicate()
        shell(self.guest, f"rm -r {self.folder}")

    def start(self, names=None, prefix=""):
        """`prefix` is shell text that ends in a command which runs the rest."""
        for name in names or [member.name for member in self.testbed.members]:
            node = self.testbed.node(name, self.folder) | {"journal": f"{self.folder}/journal"}
            words = [str(self.program), json.dumps(node), f"{self.folder}/jobs.json", "job"]
            command = f"echo $$ >{self.folder}/{name}.pid; {prefix or 'exec'} {shlex.join(words)}"
            self.processes[name] = subprocess.Popen(
                self.guest.ssh(command), stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
            )
        return self

    def signal(self, name, signal):
        shell(self.guest, f"kill -{signal} $(cat {self.folder}/{name}.pid) || true")

    def journal(self):
        text = shell(self.guest, f"cat {self.folder}/journal || true")
        return Journal([json.loads(line) for line in text.split("\n")[:-1]])

    def await_start(self):
        def started():
            assert all(process.poll() is None for process in self.processes.values())
            return self.journal().note("started") is not None

        wait_for(started)

    def wait(self, name):
        errors = self.processes[name].communicate(timeout=240)[1]
        return self.processes[name].returncode, errors.strip().rpartition("\n")[2]

    def outcomes(self):
        endings = {name: self.wait(name) for name in self.processes}
        assert endings == dict.fromkeys(endings, (0, "")), endings
        return list(self.journal().outcomes(self.job))


def run_in_guest(guest, testbed, name, tasks, program=None, prefix=""):
    with GuestNodes(guest, testbed, name, tasks, program) as nodes:
        return nodes.start(prefix=prefix).outcomes()
