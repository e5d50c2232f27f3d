"""Floem (OSDI 2018), from its talk's slides: the lines that an offload takes, and its rates."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from nictune.harness.apps.flow import Generated
from nictune.harness.apps.options import Options
from nictune.harness.flow.compiler import Compiled, compile_file
from nictune.harness.flow.parts import Device
from nictune.harness.flow.plan import Plan, make_plan
from nictune.harness.flow.trial import Trials
from nictune.harness.jobs import OWN_PROGRAM, Outcome
from nictune.harness.paper.evidence import Evidence
from nictune.harness.paper.experiment import Experiment, Point
from nictune.harness.paper.ipipe.cards import CN2350
from nictune.harness.paper.ipipe.running import SETTINGS
from nictune.harness.paper.paper import Figure, Panel, Paper, Part
from nictune.harness.paths import ROOT
from nictune.harness.report.table import Table
from nictune.harness.testbed import Testbed
from nictune.models.table import short

EXAMPLES = ROOT / "examples" / "flows"
HOST_CORES = 6  # of the slides' server
UNUSED = (
    "accelerators.*",
    "clients.l?_*",
    "*.aes_*_gbps",
    "*.sha256_gbps",
    "*flate_gbps",
    "*.regex_gbps",
)

METHOD = (
    "The flows are those in examples/flows, under their own designs. The slides' server has six "
    "cores, and each design may use them all. The card stands in for their LiquidIO, with one of "
    "its two ports and a newer host.",
    "The slides do not describe their two offloads of the analytics, so these are ours. In the "
    "first, the card counts and ranks the words that the host has sifted. In the second, the card "
    "sifts, and the host counts and ranks. Each request has about 30 words.",
    "Lines are counted, and not simulated: those of one example's file that the one before lacks, "
    "without comments. We wrote the examples knowing the slides' counts.",
)


@dataclass(frozen=True)
class Subject:
    """Files with the same elements, whose designs one program holds. The last has the cache."""

    name: str
    files: Mapping[str, str]  # by series
    judged_cores: int

    @cached_property
    def _compiled(self) -> tuple[Compiled, list[Plan]]:
        *others, last = (compile_file(EXAMPLES / name) for name in self.files.values())
        return last, [make_plan(last.graph, one.plan.design) for one in (*others, last)]

    def points(self, testbed: Testbed) -> Iterator[Point]:
        compiled, plans = self._compiled
        for cores in range(1, min(HOST_CORES, testbed.cores("host")) + 1):
            trials = Trials(compiled, testbed, Options(), {Device.CPU: cores})
            for number, (series, plan) in enumerate(zip(self.files, plans, strict=True)):
                task = trials.task(plan) | {"design": number, "settings": SETTINGS}
                yield Point(self.name, series, cores, task, cores == self.judged_cores, cores == 1)

    def program(self, testbed: Testbed) -> Mapping[str, bytes]:
        compiled, plans = self._compiled
        return Generated.of(compiled.path, compiled.graph, plans).files(testbed.is_here)

    def experiment(self) -> Experiment:
        return Experiment(
            self.name, (CN2350,), OWN_PROGRAM, self.points, _metrics, UNUSED, files=self.program
        )


KV = Subject(
    "kv",
    {
        "CPU only": "kv_cpu.py",
        "split": "kv_split.py",
        "steered by key": "kv_steered.py",
        "write-through": "kv_write_through.py",
        "write-back": "kv_write_back.py",
    },
    judged_cores=0,
)
ANALYTICS = Subject(
    "analytics",
    {
        "CPU only": "analytics_cpu.py",
        "first offload": "analytics_nic_counts.py",
        "second offload": "analytics_nic_sifts.py",
    },
    HOST_CORES,
)


def _metrics(outcome: Outcome) -> dict[str, float]:
    return {name: outcome.metrics["client"][name] for name in ("mops", "latency_mean_us")}


def _code_lines(name: str) -> list[str]:
    lines = (line.strip() for line in (EXAMPLES / name).read_text().splitlines())
    return [line for line in lines if line and not line.startswith(("#", '"""'))]


def _new_lines(before: str, after: str, _: Evidence) -> list[float]:
    earlier = _code_lines(KV.files[before])
    return [sum(line not in earlier for line in _code_lines(KV.files[after]))]


def _over_cpu_only(series: str, e: Evidence) -> list[float]:
    own, alone = (
        e.at("analytics", "analytics", s, HOST_CORES, "mops") for s in (series, "CPU only")
    )
    return [own / alone]


def _figures(e: Evidence) -> Iterator[Figure]:
    panel = Panel("", "host cores", "Mop/s", e.curves("kv", "kv", "mops"))
    note = "100,000 keys of 32 B with values of 64 B, Zipf 0.9, and 90 % gets."
    yield Figure(45, "The key-value store's designs", [panel], note, kind="Slide")


def _tables(e: Evidence) -> Iterator[Table]:
    curves = e.curves("analytics", "analytics", "mops")
    counts = sorted({int(cores) for curve in curves.values() for cores in curve})
    rows = (
        [str(n), *(short(curve[n]) if n in curve else "" for curve in curves.values())]
        for n in counts
    )
    yield Table("Analytics", "Million requests a second.", ["host cores", *curves], rows)


FLOEM = Paper.of(
    "floem",
    "Floem: A Programming System for NIC-Accelerated Network Applications (OSDI 2018)",
    (CN2350,),
    [
        Part(
            METHOD,
            [KV.experiment(), ANALYTICS.experiment()],
            {
                "floem.split-lines": partial(_new_lines, "CPU only", "split"),
                "floem.cache-lines": partial(_new_lines, "split", "write-through"),
                "floem.policy-lines": partial(_new_lines, "write-through", "write-back"),
                "floem.storm-first": partial(_over_cpu_only, "first offload"),
                "floem.storm-second": partial(_over_cpu_only, "second offload"),
            },
            {
                "floem.storm-second": (
                    "Our offload is not the authors'. With six cores, our host alone already keeps "
                    "its one counting core busy, and the card can only spare it the other five."
                ),
            },
            _figures,
            _tables,
        )
    ],
)
