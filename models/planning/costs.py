"""What a step costs on the measured card: traffic, the time of cores and engines, latency."""

from dataclasses import dataclass, field

from nictune.models.planning.capacities import absent_links, find_budget, find_capacities
from nictune.models.planning.measured import Measured, best_mops, steps_of
from nictune.models.planning.resources import Amounts, Capacity, total
from nictune.models.planning.schema import VERBS, Step
from nictune.models.planning.traffic import carried
from nictune.models.rates import any_covers, rated_sizes
from nictune.models.requesters import LEVELLED_OFF
from nictune.models.series import Series
from nictune.models.settings import DMA_OPS
from nictune.models.table import RATES, format_bytes

_OPPOSITE = {"read": "write", "write": "read"}


class UnmeasuredStepError(Exception):
    """The card may not be able to do it at all."""


@dataclass(frozen=True)
class Cost:
    amounts: Amounts
    latency_us: float | None
    notes: list[str] = field(default_factory=list)


def _one_core_us(series: list[Series]) -> float | None:
    """For the smallest request, at the best rate of a single thread."""
    own = [one for one in series if one.count("threads") == one.count("clients") == 1]
    return 1 / best_mops(own, rated_sizes(own)[0]) if own else None


def _outside(series: list[Series], step: Step) -> list[str]:
    if not series or any_covers(series, step.bytes):
        return []
    sizes = rated_sizes(series)
    if sizes[0] < step.bytes < sizes[-1]:
        return []
    return [f"A {step.op} of {format_bytes(step.bytes)} is outside the sizes that were measured."]


def _no_sooner(latency_us: float | None, series: list[Series], step: Step) -> float | None:
    """Latency is timed only up to some size, and past a collapse that says nothing."""
    if latency_us is None or not series:
        return latency_us
    return max(latency_us, 1 / best_mops(series, step.bytes))


class Prices:
    """`capacities` gains an entry whenever a step meets a limit of its path's own."""

    def __init__(self, measured: Measured):
        self.measured = measured
        self.capacities = find_capacities(measured)
        self.budget = find_budget(measured, self.capacities)
        self.clients = max([1, *(one.count("clients") for one in measured.verbs)])
        reads, writes = (self.capacities.pop(name, None) for name in ("soc.reads", "soc.writes"))
        # One memory serves both, so a write counts as so many reads.
        self._reads_per_write = reads.value / writes.value if reads and writes else 1.0
        if memory := reads or writes:
            self.capacities["soc.memory"] = memory

    def capacity(self, name: str, clients: int | None = None) -> Capacity | None:
        found = self.capacities.get(name)
        if not found or not name.startswith("client."):
            return found
        machines = clients or self.clients
        evidence = f"{found.evidence}, times {machines}" if machines > 1 else found.evidence
        return found.model_copy(update={"value": found.value * machines, "evidence": evidence})

    def _requests(self, side: str) -> list[Series]:
        return [one for one in self.measured.verbs if one.path.startswith(f"{side}-")]

    def _post_us(self, side: str, batch: int | None) -> float:
        """A side that never requested is taken to be as fast as those that did."""
        own = self._requests(side) or self.measured.verbs
        best_us = _one_core_us(own) or 1 / best_mops(own, rated_sizes(own)[0])
        for sweep in self.measured.models.sweeps if batch else []:
            if sweep.probe == "doorbell" and sweep.path.startswith(f"{side}-"):
                single_us = 1 / sweep.at(1).estimate().value
                return best_us + max(single_us - best_us, 0) / (batch or 1)
        return best_us

    def _receive_us(self, side: str) -> float:
        """What posting the answer leaves of an echo."""
        echoes = [s for s in self.measured.rated(probe="rdma", op="send") if s.path.endswith(side)]
        post_us = self._post_us(side, None)
        return max((_one_core_us(echoes) or 0) - post_us, post_us)

    def _nic_wait(self, step: Step) -> float:
        """In packets: how much longer the NIC takes for this request than for its fastest kind."""
        nic, op = self.capacities.get("nic.cores"), "write" if step.op == "send" else step.op
        if not nic or step.responder == "client":
            return 0
        # A soc that is slower than the host, through the same NIC, is held up by its own memory.
        peaks = [self.measured.small_mops(side, op) for side in ("host", step.responder)]
        mops = max((peak for peak in peaks if peak), default=nic.value)
        return max(nic.value / mops - 1, 0)

    def _verb_amounts(self, step: Step) -> Amounts:
        amounts = carried(self.measured.packets, step)
        amounts["nic.cores"] = amounts.get("nic.cores", 0) + self._nic_wait(step)
        reads, writes = (amounts.pop(name, 0) for name in ("soc.reads", "soc.writes"))
        amounts["soc.memory"] = reads + writes * self._reads_per_write
        amounts[f"{step.requester}.cores"] = self._post_us(step.requester, step.batch)
        receiving = self._receive_us(step.responder) if step.op == "send" else 0
        return total([(1, amounts), (receiving, {f"{step.responder}.cores": 1})])

    def _unexplained(self, series: list[Series], size_bytes: float) -> Amounts:
        """A path that is slower than its resources explain, as past a collapse, is one itself."""
        amounts = total((1, self._verb_amounts(s)) for s in steps_of(series[0], size_bytes))
        known = [(self.capacity(name), amount) for name, amount in amounts.items()]
        explained_mops = min(own.value / amount for own, amount in known if own)
        mops = best_mops(series, size_bytes)
        if mops * LEVELLED_OFF >= explained_mops:
            return {}
        name = f"path.{series[0].path}.{series[0].op}"
        self.capacities[name] = Capacity(
            value=1,
            lower_bound=not all(self.measured.is_saturated(series[0], metric) for metric in RATES),
            evidence="its measured rate, which is below what the other resources allow",
        )
        return {name: 1 / mops}

    def _verb_latency_us(self, step: Step, path: str) -> float | None:
        found = self.measured.latency_us(step.bytes, path=path, op=step.op)
        return found / 2 if found and step.op == "send" else found

    def _verb(self, step: Step) -> Cost:
        """No probe requests of a client, so such a step is judged by the way back."""
        is_probed = step.responder != "client"
        path = step.path if is_probed else step.reversed_path.replace("-client", "-host")
        if not self.measured.has_verbs(path):
            raise UnmeasuredStepError(f"no rate of RDMA on {path} was measured")
        op = step.op if is_probed else _OPPOSITE.get(step.op, "")
        series = [] if step.path == "client-client" else self.measured.rated(path=path, op=op)
        if step.op == "send" and series and step.bytes > rated_sizes(series)[-1]:
            # A long message moves as a write does, and only writes were measured that far.
            series = self.measured.rated(path=path, op="write") or series
        amounts = self._verb_amounts(step)
        notes = _outside(series, step)
        if series:
            amounts |= self._unexplained(series, step.bytes)
        elif is_probed:
            notes.append(f"No {step.op} on {path} was measured, so the other verbs stand in.")
        if not self._requests(step.requester):
            notes.append(f"No request of the {step.requester} was timed, so another's stands in.")
        return Cost(amounts, _no_sooner(self._verb_latency_us(step, path), series, step), notes)

    def _on_core(self, step: Step) -> Cost:
        """The probes time one side's core, which is the soc's if there is one."""
        timed = self.measured.rated(op=step.op, engine="core")
        series = [one for one in timed if one.path == step.path] or timed
        if step.op in DMA_OPS or not series:
            raise UnmeasuredStepError(f"no {step.op} on {step.path} was measured")
        note = f"No {step.op} engine was measured on the {step.path}, so its cores do that work"
        if series[0].path != step.path:
            note += f", and are taken to be as slow as the {series[0].path}'s"
        time_us = 1 / best_mops(series, step.bytes)
        return Cost({f"{step.path}.cores": time_us}, time_us, [f"{note}.", *_outside(series, step)])

    def _engine(self, step: Step) -> Cost:
        is_dma, where = step.op in DMA_OPS, {"op": step.op, "path": step.path, "engine": "device"}
        if not (series := self.measured.rated(**where)):
            return self._on_core(step)
        amounts = carried(self.measured.packets, step) if is_dma else {}
        amounts[f"engine.{'dma' if is_dma else step.op}"] = 1 / best_mops(series, step.bytes)
        if self._requests(step.requester):
            amounts[f"{step.requester}.cores"] = self._post_us(step.requester, step.batch)
        latency_us = _no_sooner(self.measured.latency_us(step.bytes, **where), series, step)
        return Cost(amounts, latency_us, _outside(series, step))

    def _operation(self, step: Step) -> Cost:
        if step.op == "compute":
            return Cost({}, 0)
        if step.op == "load":
            if (time_us := self.measured.load_us(step.path, step.bytes)) is None:
                return Cost({}, 0, [f"The {step.path}'s memory was not timed, so loads are free."])
            return Cost({f"{step.path}.cores": time_us}, time_us)
        return self._verb(step) if step.op in VERBS else self._engine(step)

    def cost(self, step: Step) -> Cost:
        """Of doing it once."""
        own = self._operation(step)
        amounts = total([(1, own.amounts), (step.core_us, {f"{step.requester}.cores": 1})])
        absent = absent_links(self.measured)
        amounts = {name: a for name, a in amounts.items() if name.partition(".")[0] not in absent}
        latency_us = None if own.latency_us is None else own.latency_us + step.core_us
        return Cost(amounts, latency_us if step.waits else 0, own.notes)
