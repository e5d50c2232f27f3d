"""DOCA's version and libraries, and the engines that a card lacks."""

import re
from collections.abc import Iterator

from nictune.harness.doctor.facts import Facts
from nictune.harness.doctor.problem import Finding, install, listed
from nictune.harness.nodes import Node

OLDEST_DOCA = (2, 9)
# The host only exports its memory.
LIBRARIES = {"host": ["dma"], "soc": ["dma", "compress", "aes-gcm", "sha"]}
# Each engine's name in doca_caps, and the generations that are documented to lack it.
ENGINES: dict[str, tuple[str, tuple[int, ...]]] = {
    "DMA": ("dma.task_memcpy", ()),
    "deflate compression": ("compress.task_compress_deflate", (3,)),
    "deflate decompression": ("compress.task_decompress_deflate", ()),
    "AES-GCM": ("aes_gcm.task_encrypt", (2,)),
    "SHA-256": ("sha.sha256", (3,)),
}


def doca(node: Node, facts: Facts, has_soc: bool) -> Iterator[Finding]:
    if node.doca_pci and node.doca_pci not in facts.mlx5_functions:
        choices = " or ".join(facts.mlx5_functions)
        advice = f"set it to {choices}" if choices else "remove it"
        text = f"nictune_doca_pci is {node.doca_pci}, which is no mlx5 function; {advice}."
        yield Finding("doca", "error", text)
    if has_soc and node.role in LIBRARIES and facts.bluefield_generation:
        yield from _installation(node, facts)
        if node.role == "soc":
            yield from _engines(facts)


def _installation(node: Node, facts: Facts) -> Iterator[Finding]:
    cost = "so the card's engines are not measured"
    wanted = LIBRARIES[node.role]
    if "pkg-config" in facts.failed_tools:
        text = f"DOCA cannot be found without pkg-config, {cost}."
        yield Finding("doca", "warning", text, install("pkg-config"))
    elif facts.doca_version is None:
        text = f"pkg-config finds no DOCA, {cost}; its packages are in NVIDIA's DOCA repository."
        yield Finding("doca", "warning", text, _install(["common", *wanted]))
    elif _numbers(facts.doca_version) < OLDEST_DOCA:
        what = "BlueField image, with bfb-install" if node.role == "soc" else "DOCA-Host"
        oldest = ".".join(map(str, OLDEST_DOCA))
        text = f"DOCA {facts.doca_version} is older than {oldest}, {cost}; install a newer {what}."
        yield Finding("doca", "warning", text)
    elif missing := [name for name in wanted if name not in facts.doca_libraries]:
        names = listed(f"doca-{name}" for name in missing)
        text = f"DOCA {facts.doca_version} is installed without {names}."
        yield Finding("doca", "warning" if "dma" in missing else "note", text, _install(missing))


def _install(libraries: list[str]) -> str:
    return install(*(f"libdoca-sdk-{name}-dev" for name in libraries))


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"[0-9]{1,9}", version)[:2])


def _engines(facts: Facts) -> Iterator[Finding]:
    generation = facts.bluefield_generation
    missing = [
        engine
        for engine, (capability, lacking) in ENGINES.items()
        if not facts.doca_capabilities.get(capability, generation not in lacking)
    ]
    if missing:
        text = (
            f"This BlueField-{generation} has no engine for {listed(missing)}; only another card "
            "can offload that."
        )
        yield Finding("engines", "note", text)
