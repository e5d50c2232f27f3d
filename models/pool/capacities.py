"""What a card's tuning run says that it can carry."""

import math

from nictune.models.fit import Models
from nictune.models.rates import envelope
from nictune.models.series import INTERVAL
from nictune.models.settings import ACCELERATORS


def engines_gbps(models: Models, size: int) -> dict[str, float]:
    """Of the devices that were measured, on requests of that size."""
    found = {}
    for op in ACCELERATORS:
        series = models.select(op=op, path="soc", engine="device")
        if rated := [one for one in series if INTERVAL in one.curves]:
            found[op] = math.exp(envelope(rated, [size])[0].log)
    return found


def link_gbps(models: Models) -> float | None:
    """The most that was seen to pass between a client and the soc."""
    peaks = (one.value for one in models.find("peak_gbps", path="client-soc") if one.value)
    return max(peaks, default=None)
