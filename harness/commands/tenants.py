"""What `nictune run --tenants` prints."""

from typing import Any

from nictune.harness.commands.output import print_table


def _row(name: str, own: dict[str, Any], total_gbps: float) -> list[str]:
    arrived = own["received"] + own["dropped"]
    return [
        *(name, own["app"], str(own["weight"]), str(own["cores"])),
        *(f"{own[metric]:.4g}" for metric in ("mops", "gbps")),
        f"{own['gbps'] / total_gbps:.1%}" if total_gbps else "-",
        *(f"{own[m]:.1f}" if m in own else "-" for m in ("latency_p50_us", "latency_p99_us")),
        f"{own['dropped'] / arrived:.1%}" if arrived else "-",
        f"{own['device_calls']:.0f}",
        "failed" if "failure" in own else "ran",
    ]


def print_tenants(result: dict[str, Any]) -> None:
    tenants = result["tenants"]
    total_gbps = sum(own["gbps"] for own in tenants.values())
    header = (
        *("tenant", "app", "weight", "cores", "Mop/s", "Gbit/s", "of egress", "p50 µs", "p99 µs"),
        *("dropped", "device calls", "state"),
    )
    print_table(header, (_row(name, own, total_gbps) for name, own in tenants.items()))
    off = ", ".join(name for name, is_on in result["isolation"].items() if not is_on)
    isolation = f"no isolation of {off}" if off else "all isolation on"
    print(f"[{result['source']}, {result['settings']} settings, {isolation}]")
