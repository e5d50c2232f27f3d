"""The testbed that a command line names."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from nictune.harness.doctor.visit import Visit
from nictune.harness.errors import InputError
from nictune.harness.sim.cards import card_path, load_card, shipped_names
from nictune.harness.testbed import Testbed
from nictune.harness.testbeds import local, simulated, softroce
from nictune.harness.testbeds.inventory import Card, read_cards
from nictune.harness.testbeds.remote import remote_testbed

BUILT_IN = (local.NAME, softroce.NAME)

_cards_in = cache(read_cards)


@dataclass(frozen=True)
class Choice:
    """One card, of which nothing is known yet but what an inventory says."""

    testbed: str  # a built-in name, sim:CARD, or an inventory; any path is absolute
    card_name: str = ""

    @property
    def is_local(self) -> bool:
        return self.testbed == local.NAME

    @property
    def is_inventory(self) -> bool:
        return self.testbed not in BUILT_IN and not self.is_simulated

    @property
    def is_simulated(self) -> bool:
        return self.testbed.startswith(simulated.PREFIX)

    @property
    def is_here(self) -> bool:
        """It runs on this computer and its files, and there are no nodes to reach."""
        return self.is_local or self.is_simulated

    def _simulated(self) -> Testbed:
        return simulated.simulated_testbed(load_card(self.testbed.removeprefix(simulated.PREFIX)))

    @property
    def is_in_rack(self) -> bool:
        return self.is_inventory and len(_cards_in(Path(self.testbed))) > 1

    @property
    def name(self) -> str:
        return self.card_name or self.testbed

    @property
    def default_folder(self) -> Path:
        if self.is_simulated:
            return Path("results", self._simulated().name.replace(":", "-"))
        return Path("results", Path(self.testbed).stem, self.card_name * self.is_in_rack)

    @property
    def identity(self) -> str:
        """A tune resumes only while this stays. How the nodes are reached is no part of it."""
        if self.is_simulated:
            return self._simulated().fingerprint
        if not self.is_inventory:
            return local.local_testbed().fingerprint
        nodes = [node.model_dump(mode="json", exclude={"connection"}) for node in self.card().nodes]
        return hashlib.sha256(json.dumps(nodes).encode()).hexdigest()[:12]

    @contextmanager
    def running(self) -> Iterator[None]:
        """Its nodes exist for as long as this lasts."""
        with softroce.running_guest() if self.testbed == softroce.NAME else nullcontext():
            yield

    def card(self) -> Card:
        """Of a testbed that is not here."""
        if not self.is_inventory:
            return softroce.guest_card()
        return next(c for c in _cards_in(Path(self.testbed)) if c.name == self.card_name)

    def ready(self, visit: Visit) -> Testbed:
        if self.is_here:
            return local.local_testbed() if self.is_local else self._simulated()
        testbed = remote_testbed(visit.usable(self.card()), visit.facts)
        # So that no playbook looks for the packages and the build again.
        members = [
            replace(one, variables={**one.variables, "check_node": visit.checks[one.host]})
            for one in testbed.members
        ]
        # The guest runs on this computer's CPUs.
        locks = testbed.locks if self.is_inventory else [local.NAME]
        return replace(testbed, members=members, locks=locks)


def choose_all(testbed: str, card: str | None = None) -> list[Choice]:
    """Every card of the testbed, or the one named."""
    if card and not Choice(testbed).is_inventory:
        raise InputError(f"only an inventory has cards to choose from, and {testbed} is none")
    if testbed in BUILT_IN:
        return [Choice(testbed)]
    if testbed.startswith(simulated.PREFIX):
        name = testbed.removeprefix(simulated.PREFIX)
        name = name if name in shipped_names() else str(card_path(name))
        load_card(name)
        return [Choice(simulated.PREFIX + name)]
    path = Path(testbed).expanduser().absolute()
    if not path.is_file():
        raise InputError(
            f"there is no testbed {testbed!r}; choose local, softroce, sim:CARD or an inventory"
        )
    names = [one.name for one in _cards_in(path)]
    if card and card not in names:
        raise InputError(f"{testbed} has no host {card!r}; choose from {', '.join(names)}")
    return [Choice(str(path), name) for name in ([card] if card else names)]


def choose(testbed: str, card: str | None = None) -> Choice:
    first, *others = choose_all(testbed, card)
    if others:
        names = ", ".join(one.name for one in (first, *others))
        raise InputError(f"{testbed} has several cards, so name the card as one of {names}")
    return first


def choose_each(testbed: str, cards: str | None) -> list[Choice]:
    """`cards` may name several, with commas between them."""
    names = [name.strip() for name in cards.split(",") if name.strip()] if cards else []
    if len(set(names)) < len(names):
        raise InputError(f"--card names a card twice in {cards!r}")
    return [choose(testbed, name) for name in names] or [choose(testbed)]
