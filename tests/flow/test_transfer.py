"""On random graphs, each queue carries the fields that some way needs, and no other."""

import random
from functools import cache
from itertools import product

import pytest
from flows import compile_text, replay

from nictune.harness.flow.design import Design, Segment
from nictune.harness.flow.parts import Device
from nictune.harness.flow.places import FlowError
from nictune.harness.flow.plan import make_plan

NUMBERS, TEXTS = ("a", "b", "c"), ("s", "t")
# A statement is its C, and all ways through it. A way is a list of ("read" | "write", atom), and
# may end in ("leave", port).
DECIDE = "(dice = dice * 6364136223846793005UL + 1442695040888963407UL) >> 63"


def whole(text):
    return [text, f"{text}.len"]


def simple(rng):
    number, text, other = rng.choice(NUMBERS), rng.choice(TEXTS), rng.choice(TEXTS)
    reads, writes = ([(kind, atom) for atom in whole(text)] for kind in ("read", "write"))
    from_other = [("read", atom) for atom in whole(other)]
    code, way = rng.choice(
        [
            (f"pkt->{number} = dice;", [("write", number)]),
            (f"pkt->{number} = dice;", [("write", number)]),
            (f"pkt->{text} = nt_bytes(WORDS + dice % 7, dice % 19);", writes),
            (f"pkt->{text} = nt_bytes(WORDS + dice % 7, dice % 19);", writes),
            (f"dice ^= pkt->{number};", [("read", number)]),
            (f"dice += NT_MIN(pkt->{number}, 9);", [("read", number)]),
            (f"pkt->{number} += 3;", [("read", number), ("write", number)]),
            (f"dice ^= nt_flow_hash(pkt->{text});", reads),
            (f"dice += pkt->{text}.len;", reads[1:]),
            (f"pkt->{text} = pkt->{other};", from_other + writes),
            (f"dice += sizeof(pkt->{number}); /* pkt->{text} */", []),
        ]
    )
    return code, [way]


def then(first, second):
    """Only an atom's first use on a way matters, which keeps the ways few."""
    found = {}
    for one, two in product(first, second):
        way = one if one and one[-1][0] == "leave" else one + two
        kept = {atom: (kind, atom) for kind, atom in reversed(way)}
        found[frozenset(kept.values())] = sorted(kept.values(), key=lambda use: use[0] == "leave")
    return list(found.values())


def statement(rng, ports, depth):
    kind = rng.choice(
        ["simple"] * 3 + ["if", "else", "loop", "do", "switch", "and", "leave", "goto"]
    )
    if kind == "simple" or not depth:
        return simple(rng)
    (code, ways), (other, other_ways) = (statement(rng, ports, depth - 1) for _ in range(2))
    number, port, label = rng.choice(NUMBERS), rng.choice(ports), f"past{rng.getrandbits(40)}"
    return {
        "if": (f"if ({DECIDE}) {{ {code} }}", [[], *ways]),
        "else": (f"if ({DECIDE}) {{ {code} }} else {{ {other} }}", ways + other_ways),
        "loop": (f"for (int i = dice % 3; i > 0; i--) {{ {code} }}", [[], *ways]),
        "do": (
            f"do {{ {code} if ({DECIDE}) break; {other} }} while (0);",
            ways + then(ways, other_ways),
        ),
        "switch": (
            f"switch (dice % 3) {{ case 0: {{ {code} }} case 1: {{ {other} }} }}",
            [[], *other_ways, *then(ways, other_ways)],
        ),
        "and": (
            f"if ({DECIDE} && (pkt->{number} = dice | 1)) {{ {code} }}",
            [[], [("write", number)], *then([[("write", number)]], ways)],
        ),
        "leave": (
            f"if ({DECIDE}) {{ {code} {port}(dice); }}",
            [[], *then(ways, [[("leave", port)]])],
        ),
        "goto": (f"if ({DECIDE}) goto {label}; {code} {label}:;", [[], *ways]),
    }[kind]


def element(rng, ports, fills):
    lines = [f"pkt->{n} = dice;" for n in NUMBERS if n in fills]
    lines += [f"pkt->{t} = nt_bytes(WORDS, dice % 23);" for t in TEXTS if t in fills]
    ways = [
        [("write", atom) for name in fills for atom in (whole(name) if name in TEXTS else [name])]
    ]
    for _ in range(rng.randint(1, 3)):
        code, own = statement(rng, ports, 2)
        lines, ways = [*lines, code], then(ways, own)
    lines += [f"if ({DECIDE}) {port}(dice);" for port in ports[1:]] + [f"{ports[0]}(dice);"]
    return "\n".join(lines), then(ways, [[("leave", port)] for port in ports])


class RandomFlow:
    """Elements in a row, whose ports lead to the next or to any later. `dice` sums up all reads."""

    def __init__(self, seed):
        rng = random.Random(seed)
        count = rng.randint(2, 5)
        self.names = [f"e{n}" for n in range(count)]
        self.ways, self.targets, self.needs = {}, {}, cache(self._needs)
        lines = [
            "flow = Flow('#define WORDS \"the quick brown fox jumps over the lazy dog\"')",
            "flow.fields(a='uint8_t', b='uint32_t', c='uint64_t', s=Bytes(32), t=Bytes(32))",
            "start = flow.element('start', 'out(nt_flow_hash(pkt->request));',",
            "    outputs={'out': 'uint64_t'})",
            "end = flow.element('end', 'pkt->answer = nt_bytes(memcpy(scratch, &dice, 8), 8);',",
            "    takes={'dice': 'uint64_t'}, scratch=8)",
        ]
        for number, name in enumerate(self.names):
            ports, later = ["p", "q", "r"][: rng.randint(1, 3)], [*self.names[number + 1 :], "end"]
            fills = [n for n in (*NUMBERS, *TEXTS) if not number and rng.random() < 0.9]
            body, self.ways[name] = element(rng, ports, fills)
            self.targets |= {(name, p): rng.choice(later) if p != "p" else later[0] for p in ports}
            outputs, takes = dict.fromkeys(ports, "uint64_t"), {"dice": "uint64_t"}
            lines.append(
                f"{name} = flow.element({name!r}, {body!r}, outputs={outputs}, takes={takes})"
            )
        lines += [f"{name}.{port} >> {target}" for (name, port), target in self.targets.items()]
        self.text = "\n".join([*lines, "flow.from_net >> start >> e0", "end >> flow.to_net"])

    def _needs(self, name, atom):
        """By trying every way."""
        for way in self.ways.get(name, []):
            first = next((kind for kind, own in way if own == atom), None)
            if first == "read" or (not first and self.needs(self.targets[name, way[-1][1]], atom)):
                return True
        return False

    def live(self, name):
        atoms = (atom for own in (*NUMBERS, *TEXTS) for atom in whole(own))
        return {atom for atom in atoms if self.needs(name, atom)}


def designs(flow, rng):
    """Each element alone, so that every edge is a queue, and then a few random ones."""
    names = ["start", *flow.names, "end"]
    for spread in (len(names), 1, 2, 3):
        numbers = range(1, spread + 1) if spread > 3 else [rng.randint(0, spread) for _ in names]
        groups = [
            [name for name, own in zip(names, numbers, strict=True) if own == n] for n in range(8)
        ]
        groups[0].insert(0, "from_net")
        yield Design(
            segments=[
                Segment(
                    device=rng.choice(list(Device)) if n else Device.NIC,
                    elements=own,
                    cores=rng.randint(1, 3),
                )
                for n, own in enumerate(groups)
                if own
            ]
        )


@pytest.mark.parametrize("first_seed", range(0, 90, 30))
def test_a_queue_carries_what_is_live_and_nothing_else(tmp_path, first_seed):
    carried, refused = 0, 0
    for seed in range(first_seed, first_seed + 30):
        flow = RandomFlow(seed)
        if flow.live("e0"):
            with pytest.raises(FlowError, match="before it is written"):
                compile_text(tmp_path, flow.text)
            refused += 1
            continue
        graph = compile_text(tmp_path, flow.text).graph
        plan = make_plan(graph, next(designs(flow, random.Random(seed))))
        for edge, channel in plan.channels.items():
            if edge.source in flow.names:
                assert {*channel.atoms} == flow.live(edge.target) | {f"{edge.target}__dice"}, seed
                carried += len(channel.atoms) - 1
    assert carried > 50
    assert 0 < refused < 20


def test_random_flows_answer_alike_under_any_design(tmp_path):
    flows = [flow for flow in map(RandomFlow, range(100, 112)) if not flow.live("e0")][:5]
    requests = [(b"%d" % number, number, False) for number in range(200)]
    for flow in flows:
        compiled = compile_text(tmp_path, flow.text)
        others = [make_plan(compiled.graph, one) for one in designs(flow, random.Random(1))]
        results = replay(compiled.path, compiled.graph, [compiled.plan, *others], requests)
        assert [answers for answers, _ in results[1:]] == [results[0][0]] * 4
        assert len({*results[0][0]}) > 100
    assert len(flows) == 5
