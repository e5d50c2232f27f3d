"""Rates as users write them."""

import re
from typing import Any

LEAST_GBPS, MAX_GBPS = 1e-3, 1e6
_GBPS = {"k": 1e-6, "m": 1e-3, "g": 1.0, "t": 1e3}


def parse_gbps(text: Any) -> float:
    """Raises ValueError. A capital B before a slash or `ps` would mean bytes."""
    number, unit = r"\d{1,12}(?:\.\d{1,9})?|\.\d{1,9}", r"(?i:bits?(?:/s|ps)?)|b(?:/s|ps)?|BPS"
    pattern = rf"({number})\s*([kmgtKMGT])(?:{unit})?"
    if not (found := re.fullmatch(pattern, str(text).strip(), re.ASCII)):
        raise ValueError("it must be a rate in bits with its unit, such as 10Gbps or 500Mbit/s")
    if not LEAST_GBPS <= (gbps := float(found[1]) * _GBPS[found[2].lower()]) <= MAX_GBPS:
        raise ValueError("it must be from 1Mbps to 1000Tbps")
    return gbps


def format_gbps(gbps: float) -> str:
    """So that it can be typed back."""
    return f"{gbps * 1e3:.6g}Mbps" if 0 < gbps < 1 else f"{gbps:.6g}Gbps"
