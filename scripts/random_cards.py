"""Tunes random cards that extend bluefield2, and compares the findings with the cards' truth.

python scripts/random_cards.py FOLDER COUNT [FIRST_SEED [--audit]]
"""

import json
import random
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import Any

import yaml

from nictune.harness import folder as names
from nictune.harness.files import read_document
from nictune.harness.sim.cards import load_card
from nictune.harness.sim.schema import Hardware
from nictune.models.audit import Audit

PEAK_TOLERANCE = 0.05
COLLAPSE_TOLERANCE = 0.25
MAX_MEAN_REGRET = 0.03
MAX_SHARE_OF_RUNS = 0.2
BAD_DEFAULT_REGRET = 0.2


def draw_card(seed: int) -> dict[str, Any]:
    rng = random.Random(seed)

    def collapse(low: float, high: float) -> int | None:
        return None if rng.random() < 0.25 else int(low * (high / low) ** rng.random())

    return {
        "extends": "bluefield2",
        "network": {"gbps": rng.choice([25, 50, 100, 200, 400])},
        "pcie": {
            "gbps": rng.choice([64, 128, 256, 512]),
            "host_mtu": rng.choice([128, 256, 512, 1024]),
            "soc_mtu": rng.choice([128, 256, 512]),
            "counters": seed % 2 == 0,
        },
        "soc": {"collapse_bytes": collapse(5e5, 1e8)},
        "dma": {"collapse_bytes": collapse(1e5, 6e6)},
        "noise": 0.02,
    }


def true_peak_gbps(card: Hardware, pcie_mtu: int) -> float:
    """Of a client's writes: the payload of the slower of the wire and PCIe."""
    wire, pcie = card.network, card.pcie
    return min(
        wire.gbps * wire.mtu_bytes / (wire.mtu_bytes + wire.header_bytes),
        pcie.gbps * pcie.efficiency * pcie_mtu / (pcie_mtu + pcie.header_bytes),
    )


def questions(card: Hardware) -> list[tuple[str, str, str, float | None]]:
    """Findings by name, path and operation, with their true values."""
    mtus = {"client-host": card.pcie.host_mtu, "client-soc": card.pcie.soc_mtu}
    soc_bytes, dma_bytes = (part.collapse_bytes if part else None for part in (card.soc, card.dma))
    return [
        *(("peak_gbps", path, "write", true_peak_gbps(card, mtu)) for path, mtu in mtus.items()),
        *(("pcie_mtu_bytes", path, "write", mtu) for path, mtu in mtus.items()),
        ("collapse_bytes", "client-soc", "read", soc_bytes),
        ("collapse_bytes", "soc-host", "write", soc_bytes),
        ("collapse_bytes", "soc-host", "dma_read", dma_bytes),
        ("collapse_bytes", "client-soc", "write", None),
        ("collapse_bytes", "client-host", "read", None),
    ]


def is_right(card: Hardware, name: str, found: float | None, truth: float | None) -> bool:
    if name == "pcie_mtu_bytes":
        return found == truth or (found is None and not card.pcie.counters)
    if found is None or truth is None:
        return found is truth
    return abs(found / truth - 1) <= (PEAK_TOLERANCE if name == "peak_gbps" else COLLAPSE_TOLERANCE)


def check(file: Path, run: Path) -> int:
    """Prints each answer, and returns the number that are wrong."""
    card, wrong = load_card(str(file)).hardware, 0
    findings = json.loads((run / names.MODELS).read_text())["findings"]
    for name, path, op, truth in questions(card):
        values = [
            f["value"] for f in findings if (f["name"], f["path"], f["op"]) == (name, path, op)
        ]
        right = bool(values) and all(is_right(card, name, value, truth) for value in values)
        wrong += not right
        print(
            f"{file.stem} {'right' if right else 'WRONG'} {name} {path} {op}: {values} for {truth}"
        )
    return wrong


def check_audits(runs: list[Path]) -> int:
    """Prints each card's figures, and returns the number of aims that are missed."""
    regrets, shares, worst_defaults = [], [], []
    for run in runs:
        audit = read_document(run / names.AUDIT, Audit)
        regrets.append(audit.mean_regret)
        shares.append(audit.runs["tuner"] / audit.runs["audit"])
        worst_defaults.append(max(one.default_regret for one in audit.settings.values()))
        print(
            f"{run.name} regret {regrets[-1]:.1%} from {shares[-1]:.1%} of the audit's runs; "
            f"the worst default's is {worst_defaults[-1]:.0%}"
        )
    bad_defaults = sum(regret >= BAD_DEFAULT_REGRET for regret in worst_defaults)
    aims = {
        f"mean regret {mean(regrets):.2%}": mean(regrets) <= MAX_MEAN_REGRET,
        f"at most {max(shares):.1%} of an audit's runs": max(shares) <= MAX_SHARE_OF_RUNS,
        f"{bad_defaults} of {len(runs)} cards have a bad default": 2 * bad_defaults >= len(runs),
    }
    for words, is_met in aims.items():
        print("right" if is_met else "WRONG", words)
    return sum(not is_met for is_met in aims.values())


def main(folder: str, count: str, first_seed: str = "1", *options: str) -> int:
    wrong, runs = 0, []
    Path(folder).mkdir(parents=True, exist_ok=True)
    for seed in range(int(first_seed), int(first_seed) + int(count)):
        file, run = Path(folder, f"card{seed}.yaml"), Path(folder, f"card{seed}")
        file.write_text(yaml.safe_dump(draw_card(seed)))
        tune = [
            sys.executable,
            "-m",
            "nictune.harness.cli",
            "tune",
            f"sim:{file}",
            "--out",
            str(run),
        ]
        subprocess.run([*tune, *options], check=True)
        wrong += check(file, run)
        runs.append(run)
    if "--audit" in options:
        wrong += check_audits(runs)
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
