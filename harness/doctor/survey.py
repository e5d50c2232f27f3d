"""The lines that survey.sh prints, as values. Whatever is absent or malformed is None or empty."""

import re
from collections import defaultdict

from nictune.harness.errors import NictuneError, printable

FIRST_LINE = "nictune-survey 1"
LAST_LINE = "nictune-survey end"
MAX_CPUS = 8192  # Linux's own limit


def integer(text: str | None) -> int | None:
    return int(text) if text and re.fullmatch(r"[0-9]{1,20}", text) else None


class Survey:
    def __init__(self, output: str) -> None:
        lines = [printable(line).strip() for line in output.split("\n")]
        if FIRST_LINE not in lines:
            last = next((line for line in reversed(lines) if line), None)
            said = f"it ends with: {last[:200]}" if last else "it is empty"
            raise NictuneError(f"the node's answer is not a survey; {said}")
        lines = lines[lines.index(FIRST_LINE) + 1 :]
        if LAST_LINE not in lines:
            raise NictuneError("the node's survey was cut short")
        self._values: dict[str, list[str]] = defaultdict(list)
        for line in lines[: lines.index(LAST_LINE)]:
            key, _, value = line.partition(" ")
            if value:
                self._values[key].append(value.strip())

    def lines(self, key: str) -> list[str]:
        return self._values.get(key, [])

    def text(self, key: str) -> str | None:
        return next(iter(self.lines(key)), None)

    def has(self, key: str) -> bool:
        return key in self._values

    def names(self, group: str) -> list[str]:
        """Each NAME of the keys group/NAME and group/NAME/..."""
        keys = (key.split("/") for key in self._values if key.startswith(f"{group}/"))
        return list(dict.fromkeys(parts[1] for parts in keys))

    def integer(self, key: str) -> int | None:
        return integer(self.text(key))

    def bit(self, key: str, position: int) -> bool | None:
        """Of a hexadecimal mask."""
        mask = re.fullmatch(r"(?:0x)?([0-9a-f]{1,32})", self.text(key) or "")
        return bool(int(mask[1], 16) >> position & 1) if mask else None

    def quantity(self, key: str) -> float | None:
        """The positive number before a unit, as in `16.0 GT/s PCIe`."""
        number = re.match(r"[0-9]{1,9}(\.[0-9]{1,9})?", self.text(key) or "")
        return float(number[0]) or None if number else None

    def cpus(self, key: str) -> list[int]:
        """From lists such as `0-3,8`."""
        found: set[int] = set()
        lists = " ".join(self.lines(key))
        for first, last in re.findall(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", lists):
            found.update(range(int(first), min(int(last or first) + 1, MAX_CPUS)))
        return sorted(found)
