"""What the nodes say of their RDMA devices and of DOCA, and what the doctor warned of."""

from collections.abc import Iterator
from typing import Any

from nictune.harness.description import Description
from nictune.harness.report import words
from nictune.harness.report.table import Cell, Table
from nictune.models.table import format_bytes

UNKNOWN = "–"
UNLIMITED_BYTES = 2**62


def _facts(description: Description, name: str) -> dict[str, dict[str, Any]]:
    """By node, for those that have them."""
    found = {node: facts.get(name) for node, facts in description.nodes.items()}
    return {node: own for node, own in found.items() if own and isinstance(own, dict)}


def _text(facts: dict[str, Any], name: str) -> str:
    value = facts.get(name)
    if value is None or value == "":
        return UNKNOWN
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return words.join(*map(str, value)) or "none"
    if name.endswith("_bytes") and isinstance(value, int | float):
        return format_bytes(value) if 0 <= value < UNLIMITED_BYTES else "unlimited"
    return UNKNOWN if (name, value) == ("numa_node", -1) else str(value)


def _verbs_row(node: str, facts: dict[str, Any]) -> list[Cell | str]:
    plain = ("link", "mtu_bytes", "numa_node", "hugepages", "memlock_bytes")
    return [
        node,
        Cell(_text(facts, "device"), _text(facts, "driver")),
        _text(facts, "firmware"),
        Cell(_text(facts, "gid"), f"index {_text(facts, 'gid_index')}"),
        *(_text(facts, name) for name in plain),
    ]


def _doca_row(node: str, facts: dict[str, Any]) -> list[Cell | str]:
    flags = ["TEST DOUBLE"] if facts.get("test_double") else []
    engines = f"missing: {facts['missing']}" if facts.get("missing") else _text(facts, "engines")
    return [node, Cell(_text(facts, "version"), flags=flags), _text(facts, "device"), engines]


def device_tables(description: Description) -> Iterator[Table]:
    if verbs := _facts(description, "verbs"):
        header = ["Node", "Device", "Firmware", "GID", "Link", "MTU"]
        header += ["NUMA node", "Hugepages", "Lockable memory"]
        yield Table("RDMA devices", "", header, (_verbs_row(*pair) for pair in verbs.items()))
    if doca := _facts(description, "doca"):
        header = ["Node", "Version", "Device", "Engines"]
        yield Table("DOCA", "", header, (_doca_row(*pair) for pair in doca.items()))


def test_doubles(description: Description) -> list[str]:
    return [
        f"DOCA on {node} is a TEST DOUBLE. Its engines' figures, and the settings derived from "
        "them, say nothing about any card."
        for node, facts in _facts(description, "doca").items()
        if facts.get("test_double")
    ]


def problems(description: Description) -> Iterator[Table]:
    rows = [(p.node, p.check, p.severity, p.problem, p.fix) for p in description.problems]
    if rows:
        intro = "The tune ran in spite of these, and they may have held its figures down."
        header = ("Node", "Check", "Severity", "Problem", "Fix")
        yield Table("Problems with the testbed", intro, header, rows)
