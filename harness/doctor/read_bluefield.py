"""A BlueField's mode, embedded switch and engines, and the DOCA that is installed."""

import re

from pydantic import BaseModel

from nictune.harness.doctor.read_network import IFF_UP
from nictune.harness.doctor.read_pcie import pci_ids
from nictune.harness.doctor.survey import Survey

GENERATIONS = {"15b3:a2d2": 1, "15b3:a2d6": 2, "15b3:a2dc": 3, "15b3:a2df": 4}


class Representor(BaseModel):
    """A port of the embedded switch."""

    interface: str
    port: str  # p0 leads to the wire, pf0 to the host, and pf0sf4 to scalable function 4
    mtu_bytes: int | None = None
    is_up: bool | None = None
    bridge: str | None = None


class ScalableFunction(BaseModel):
    name: str
    sfnum: int | None = None
    interface: str | None = None


class BlueFieldFacts(BaseModel):
    bluefield_generation: int | None = None
    bluefield_mode: str | None = None  # dpu, nic or separated
    mode_tool: str | None = None
    mode_settings: dict[str, int] = {}  # the firmware's INTERNAL_CPU_ values in force
    representors: list[Representor] = []
    scalable_functions: list[ScalableFunction] = []
    ovs_offload: bool | None = None
    mlx5_functions: list[str] = []
    doca_version: str | None = None
    doca_libraries: list[str] = []
    doca_capabilities: dict[str, bool] = {}  # by library.capability


def read_bluefield(survey: Survey, is_software: bool) -> BlueFieldFacts:
    generation = None if is_software else GENERATIONS.get(pci_ids(survey) or "")
    settings = _mode_settings(survey)
    representors = _representors(survey)
    offload = survey.text("ovs/offload")
    return BlueFieldFacts(
        bluefield_generation=generation,
        bluefield_mode=_mode(settings, representors) if generation else None,
        mode_tool=survey.text("mode_tool"),
        mode_settings=settings,
        representors=representors,
        scalable_functions=[_scalable_function(survey, name) for name in survey.names("sf")],
        ovs_offload=offload.strip('"').lower() == "true" if offload else None,
        mlx5_functions=survey.lines("mlx5_function"),
        doca_version=survey.text("doca/version"),
        doca_libraries=survey.lines("doca/library"),
        doca_capabilities=_capabilities(survey),
    )


def _mode_settings(survey: Survey) -> dict[str, int]:
    """From lines such as `* INTERNAL_CPU_MODEL  DEFAULT(1)  CURRENT(0)  NEXT_BOOT(1)`."""
    found = {}
    for line in survey.lines("mode"):
        name, values = re.search(r"INTERNAL_CPU_(\w+)", line), re.findall(r"\(([0-9])\)", line)
        if name and values:
            found[name[1]] = int(values[1] if len(values) == 3 else values[0])
    return found


def _mode(settings: dict[str, int], representors: list[Representor]) -> str | None:
    if settings.get("OFFLOAD_ENGINE") == 1:
        return "nic"
    if settings.get("MODEL") == 0:
        return "separated"
    # The host has a representor only where Arm owns the switch, which shows without root.
    owns_switch = any(re.fullmatch(r"pf\d+", each.port) for each in representors)
    return "dpu" if settings or owns_switch else None


def _representors(survey: Survey) -> list[Representor]:
    bridges = {
        member: bridge
        for bridge in survey.names("bridge")
        for member in survey.lines(f"bridge/{bridge}")
    }
    return [
        Representor(
            interface=name,
            # Newer kernels put the host's controller number first, as in c1pf0.
            port=re.sub(r"^c\d+(?=pf\d+$)", "", survey.text(f"representor/{name}/name") or ""),
            mtu_bytes=survey.integer(f"representor/{name}/mtu"),
            is_up=survey.bit(f"representor/{name}/flags", IFF_UP),
            bridge=bridges.get(name),
        )
        for name in survey.names("representor")
    ]


def _scalable_function(survey: Survey, name: str) -> ScalableFunction:
    return ScalableFunction(
        name=name,
        sfnum=survey.integer(f"sf/{name}/sfnum"),
        interface=survey.text(f"sf/{name}/interface"),
    )


def _capabilities(survey: Survey) -> dict[str, bool]:
    """doca_caps prints a library's name alone on a line, and then its capabilities."""
    found: dict[str, bool] = {}
    library = ""
    for line in survey.lines("doca/caps"):
        match line.split():
            case [name]:
                library = name
            case [name, "supported" | "unsupported" as answer]:
                key = f"{library}.{name}"
                # A PCI address can stand for several devices, and any of them will do.
                found[key] = found.get(key, False) or answer == "supported"
    return found
