"""Pipelines as one job on simulated cards, where a script of plans stands for the controller."""

from collections.abc import Sequence
from dataclasses import replace

from nictune.harness.jobs import Task
from nictune.harness.testbed import Testbed
from nictune.models.settings import ACCELERATORS


def rack(testbed: Testbed, cards: int, entries: int = 1) -> Testbed:
    """That many of the simulated card, without their hosts, and a client for each app."""
    soc = testbed.member("soc")
    socs = [
        replace(soc, name=f"soc{n + 1}" if n else "soc", machine=f"card{n}") for n in range(cards)
    ]
    return replace(testbed, members=[*socs, *testbed.clients[:entries]])


def rack_task(cards: int, cores: int, apps: Sequence[Task], **shared: object) -> Task:
    """Each app has its `plans` (runtime/pool/script.c). Every call goes to the card's engine."""
    return {
        "servers": cards,
        "clients": len(apps),
        "apps": list(apps),
        "lanes": 0,
        "threads": cores,
        "client_threads": 1,
        "shared_cores": False,
        "scheduler": "fcfs",
        "timeout_s": 600,
        "settings": {f"accel.{op}.min_bytes": 0 for op in ACCELERATORS},
        **shared,
    }
