"""Goes to a card's nodes, and comes back with their facts and problems."""

import json
import time
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from nictune.harness.building import run_script
from nictune.harness.doctor.checks import examine, examine_computer
from nictune.harness.doctor.facts import Facts, parse_facts
from nictune.harness.doctor.problem import Problem, install
from nictune.harness.errors import NictuneError
from nictune.harness.nodes import Node
from nictune.harness.playbook import Failure, Playbook, scratch_for
from nictune.harness.sources import pack_sources
from nictune.harness.ssh import node_variables
from nictune.harness.stopping import catching_stop_signals
from nictune.harness.testbeds.inventory import Card

CHECK_TASK = "Keep the answer"
SURVEY_TASK = "Survey the node"
TIMEOUT_S = 180
INSTALL_TIMEOUT_S = 1800


class Ping(BaseModel):
    path: str
    what: str
    latency_us: float | None  # None: it failed, and there is a problem that says why


class Visit(BaseModel):
    facts: dict[str, Facts] = {}  # by node, for those that answered
    checks: dict[str, dict[str, Any]] = {}  # likewise, what the role `check` found
    problems: list[Problem] = []
    pings: list[Ping] = []
    left_out: list[str] = []  # clients with errors, where others can stand in

    def usable(self, card: Card) -> Card:
        return replace(card, clients=tuple(c for c in card.clients if c.name not in self.left_out))

    @property
    def errors(self) -> list[Problem]:
        """Those that stop a tune."""
        return [p for p in self.problems if p.severity == "error" and p.node not in self.left_out]


def _lacking(name: str, packages: str) -> list[Problem]:
    text = f"The probes cannot be built without {packages.replace(' ', ', ')}"
    text += ", with DPDK 22.11 or later." if "dpdk" in packages else "."
    fix = install(*packages.split())
    return [Problem(node=name, check="packages", severity="error", problem=text, fix=fix)][
        : bool(packages)
    ]


def _lost(node: Node, failure: Failure | None) -> Problem:
    reason = failure.reason.rstrip(".") if failure else f"it did not answer within {TIMEOUT_S} s"
    if failure and not failure.is_unreachable:
        text = f"Ansible cannot work on it: {reason}."
    else:
        text = f"It is unreachable over SSH: {reason}. It must let you log in with no question."
    return Problem(node=node.name, check="ssh", severity="error", problem=text, fix="")


def _survey(card: Card, installs: bool) -> Playbook:
    hosts = {
        node.name: node_variables(node, card.host)
        | {"nictune_survey_arguments": [str(node.address), *(p.device for p in node.ports)]}
        for node in card.nodes
    }
    deadline_s = time.monotonic() + (INSTALL_TIMEOUT_S if installs else TIMEOUT_S)
    with catching_stop_signals() as caught, scratch_for(hosts) as scratch:
        source_id = pack_sources(scratch.folder / "sources.tar")
        variables = {"nictune_source_id": source_id, "nictune_install": installs}
        playbook = Playbook("survey.yml", scratch, hosts, variables)
        while not playbook.wait(0.1):
            if caught or time.monotonic() > deadline_s:
                playbook.cancel()
        if caught:
            raise KeyboardInterrupt
        if not playbook.failures and not playbook.outputs and time.monotonic() < deadline_s:
            raise NictuneError(playbook.failure())
    return playbook


def _examine(card: Card, facts: dict[str, Facts]) -> list[Problem]:
    problems = examine([(node, facts[node.name]) for node in card.nodes if node.name in facts])
    # The advice to add a soc would be wrong where it is only lost.
    lost_soc = card.soc and card.soc.name not in facts
    return [p for p in problems if not (lost_soc and p.check == "mode" and not p.fix)]


def visit_card(card: Card, installs: bool = False) -> Visit:
    playbook, visit = _survey(card, installs), Visit()
    for node in card.nodes:
        if output := playbook.outputs.get((SURVEY_TASK, node.name)):
            visit.facts[node.name] = parse_facts(output["stdout"])
            found = playbook.outputs[CHECK_TASK, node.name]["ansible_facts"]["check_node"]
            visit.checks[node.name] = found
            visit.problems += _lacking(node.name, found["missing"])
        else:
            failure = next((one for one in playbook.failures if one.host == node.name), None)
            visit.problems.append(_lost(node, failure))
    visit.problems += _examine(card, visit.facts)
    broken = {problem.node for problem in visit.errors}
    if any(client.name not in broken for client in card.clients):
        visit.left_out = [client.name for client in card.clients if client.name in broken]
    return visit


def visit_computer(name: str, is_timed: bool) -> Visit:
    """A simulation needs only the packages."""
    facts = parse_facts(run_script("survey", ""))
    missing = json.loads(run_script("check", "", ""))["missing"]
    problems = _lacking(name, missing) + examine_computer(name, facts) * is_timed
    return Visit(facts={name: facts}, problems=problems)
