"""An answer in words, for the command, the report and the settings' reasons alike."""

from nictune.models.planning.answer import Answer, Mix, Option, Resource
from nictune.models.table import short

Rows = list[tuple[str, ...]]

MIX_HEADER = ("Answer", "Mix", "Throughput", "Unloaded latency", "What binds")
OPTION_HEADER = ("Alternative", "Throughput alone", "Unloaded latency", "What binds", "What it is")
RESOURCE_HEADER = ("Resource", "Load", "Capacity", "Evidence")


def throughput(one: Mix | Option) -> str:
    if one.gbps is not None:
        return f"{short(one.gbps)} Gbit/s"
    return "–" if one.mops is None else f"{short(one.mops)} M/s"


def _latency(one: Mix | Option) -> str:
    return "–" if one.latency_us is None else f"{short(one.latency_us)} µs"


def shares(mix: Mix) -> str:
    taken = (f"{short(100 * share)} % {name}" for name, share in mix.shares.items() if share)
    return " + ".join(taken) or "none"


def binds(mix: Mix) -> str:
    return (", ".join(mix.binds) or "nothing") + " (a lower bound)" * mix.lower_bound


def aim(answer: Answer) -> str:
    return "the most throughput" if answer.goal == "throughput" else f"the least {answer.goal}"


def mix_rows(answer: Answer) -> Rows:
    mixes = {"best": answer.best, f"greedy, by {answer.rank_by}": answer.greedy}
    return [(name, shares(m), throughput(m), _latency(m), binds(m)) for name, m in mixes.items()]


def option_rows(answer: Answer) -> Rows:
    return [
        (name, throughput(one), _latency(one), one.binds or f"left out: {one.left_out}", one.about)
        for name, one in answer.alternatives.items()
    ]


def _capacity(one: Resource) -> str:
    if one.capacity is None:
        return "–"
    return f"{'≥ ' * one.lower_bound}{short(one.capacity)} {one.unit}"


def resource_rows(answer: Answer) -> Rows:
    """Under the best mix, the fullest first."""
    rows = []
    for name, one in answer.resources.items():
        load = answer.best.loads[name]
        share = load / one.capacity if one.capacity else 0
        text = f"{100 * share:.0f} %" if one.capacity else f"{short(load)} {one.unit}"
        if load:
            rows.append((-round(share, 3), (name, text, _capacity(one), one.evidence)))
    return [row for _, row in sorted(rows)]
