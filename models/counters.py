"""The network's trouble counters: what rose during which measurements."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from nictune.models.lazy import pd
from nictune.models.series import Subject
from nictune.models.table import COUNTERS, partition


class Rise(Subject):
    counter: str
    total: float
    sizes: list[int]  # at which it rose
    repeats: int  # during which it rose


def counted(rows: pd.DataFrame) -> list[str]:
    """The counters that were read, whether they rose or not."""
    metrics = set(rows["metric"].unique())
    return [counter for counter in COUNTERS if counter in metrics]


def find_rises(rows: pd.DataFrame) -> Iterator[Rise]:
    risen = rows[rows["metric"].isin(COUNTERS) & (rows["value"] > 0)]
    for conditions, group in partition(risen, ["size"]):
        for counter in counted(group):
            own = group[group["metric"] == counter]
            yield Rise(
                **Subject.of(conditions).subject(),
                counter=counter,
                total=own["value"].sum(),
                sizes=sorted(own["size"].unique().tolist()),
                repeats=len(own),
            )


def _bears_on(rise: Rise, subject: Subject) -> bool:
    """A condition that the subject lacks is one that it spans, as a sweep does its knob."""
    own = subject.conditions
    is_alike = all(own.get(name, value) == value for name, value in rise.conditions.items())
    return is_alike and ("size" not in own or own["size"] in rise.sizes)


class Rises:
    def __init__(self, rises: Iterable[Rise]):
        self._by_place: dict[tuple[object, ...], list[Rise]] = defaultdict(list)
        for rise in rises:
            self._by_place[rise.key()[:4]].append(rise)

    def during(self, subject: Subject, sizes: tuple[float, float] | None = None) -> list[str]:
        """The counters that rose while it was measured, or its sizes within these two."""
        rose = {
            rise.counter
            for rise in self._by_place.get(subject.key()[:4], [])
            if _bears_on(rise, subject)
            and (not sizes or any(sizes[0] <= size <= sizes[1] for size in rise.sizes))
        }
        return sorted(rose)

    def flag(self, subjects: Iterable[Subject]) -> None:
        for subject in subjects:
            subject.disturbed = self.during(subject)
