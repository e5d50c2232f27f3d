"""Which cards an app may use, from whom each of its processes hears."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import combinations

# By node, the entry last: the life that it hears of each, or 0. None where it has not said.
Hearing = Sequence[Sequence[int] | None]


def _hears(heard: Hearing, listener: int, speaker: int) -> bool | None:
    own, entry = heard[listener], heard[-1]
    return None if own is None or entry is None else own[speaker] == entry[speaker] != 0


@dataclass
class Health:
    patience_s: float
    apart_since_s: dict[tuple[int, int], float] = field(default_factory=dict)

    def _without_estranged(self, heard: Hearing, up: set[int], now_s: float) -> set[int]:
        """Of two that stay apart, one must go. At first the entry may be about to miss one too."""
        self.apart_since_s = {
            (a, b): self.apart_since_s.get((a, b), now_s)
            for a, b in combinations(sorted(up), 2)
            if False in (_hears(heard, a, b), _hears(heard, b, a))
        }
        old = [p for p, since_s in self.apart_since_s.items() if now_s - since_s > self.patience_s]
        while blamed := Counter(card for pair in old if up.issuperset(pair) for card in pair):
            up = up - {blamed.most_common(1)[0][0]}
        return up

    def usable(self, heard: Hearing, in_use: Collection[int], now_s: float) -> set[int]:
        """One stays while the entry hears it, and returns once it and all hear each other."""
        entry = len(heard) - 1
        candidates = [card for card in range(entry) if _hears(heard, entry, card)]
        up = self._without_estranged(heard, set(candidates) & set(in_use), now_s)
        for card in (one for one in candidates if one not in in_use):
            if all(_hears(heard, card, o) and _hears(heard, o, card) for o in (entry, *up)):
                up.add(card)
        return up
