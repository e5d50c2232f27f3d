"""The shipped cards' evidence, and users' cards."""

import csv
import re

import pytest
from corpus import CORPUS, needs_corpus

from nictune.harness.errors import InputError
from nictune.harness.paths import ROOT
from nictune.harness.sim.cards import BASES, NAMES, PARTS, changed, load_card, shipped_names

MANUAL = ROOT / "docs" / "cards.md"


@pytest.fixture
def card(tmp_path):
    def load(text, extends="bluefield2"):
        path = tmp_path / "mine.yaml"
        path.write_bytes((f"extends: {extends}\n" * bool(extends) + text).encode())
        return load_card(str(path))

    return load


@pytest.mark.parametrize("name", shipped_names())
def test_every_shipped_parameter_has_a_basis(name):
    stated = {key: one for key, one in load_card(name).parameters.items() if one.value is not None}
    assert [key for key, one in stated.items() if one.basis not in BASES or not one.note] == []


@needs_corpus
@pytest.mark.parametrize("name", shipped_names())
def test_cards_cite_only_input_claims_about_themselves(name):
    with (CORPUS.parent / "papers" / "claims.tsv").open() as file:
        claims = {row["id"]: row for row in csv.DictReader(file, delimiter="\t")}
    twins = {"bluefield2", "connectx6"}
    subjects = twins if name in twins else {name, "all four", "pool"}
    for key, one in load_card(name).parameters.items():
        if one.basis == "input":
            assert claims[one.note]["kind"] == "input", key
            assert claims[one.note]["card"] in subjects, key


def test_another_cards_measurement_is_an_assumption(card):
    measured = load_card("bluefield2").parameters["pcie.host_mtu"]
    assert (measured.basis, measured.card) == ("input", "connectx6")
    for heir in (load_card("bluefield3"), card("")):
        inherited = heir.parameters["pcie.host_mtu"]
        assert (inherited.value, inherited.basis) == (measured.value, "assumed")
        assert inherited.note == "as on connectx6"


def test_a_bluefield3_has_no_engine_for_deflate_or_sha():
    engines = load_card("bluefield3").hardware.accelerators
    assert {name for name, engine in engines if engine} == {"inflate", "aes_gcm", "regex"}


def test_a_card_changes_only_what_it_states(card):
    mine = card("network: {gbps: {value: 100, source: its label}}\nsoc.dram.banks: 8\ndma: null")
    expected = load_card("bluefield2").hardware.model_dump()
    expected["network"]["gbps"], expected["soc"]["dram"]["banks"], expected["dma"] = 100, 8, None
    assert mine.hardware.model_dump() == expected
    assert mine.parameters["network.gbps"].note == "its label"
    values = {"network.gbps": 100, "soc.dram.banks": 8, "dma": None}
    assert changed(load_card("bluefield2"), "same", values).fingerprint == mine.fingerprint


def test_all_accelerators_can_go_at_once(card):
    assert not any(engine for _, engine in card("accelerators: null").hardware.accelerators)


def test_a_part_can_be_added_and_shared_by_an_alias(card):
    engine = "{gbps: 7, op_ns: 1, batch_ns: 2, latency_ns: 3}"
    text = f"accelerators:\n  deflate: &zip {engine}\n  sha256: {{<<: *zip, gbps: 9}}"
    engines = card(text, "bluefield3").hardware.accelerators
    assert (engines.deflate.gbps, engines.sha256.gbps, engines.sha256.op_ns) == (7, 9, 1)


@pytest.mark.parametrize("number", ["4e6", "4.0e+6", "4_000_000", "'4000000'", "04000000"])
def test_ways_to_write_a_number(card, number):
    text = f"\ufeffextends: BlueField2\r\nsoc:\r\n  collapse_bytes: {number}\r\n"
    assert card(text, None).hardware.soc.collapse_bytes == 4_000_000


def bomb(template):
    levels = (f"a{n + 1}: &a{n + 1} " + template % ", ".join([f"*a{n}"] * 9) for n in range(12))
    return "a0: &a0 {x: 1}\n" + "\n".join(levels)


REFUSALS = [
    ("network: {gpbs: 100}", "no parameter network.gpbs; did you mean network.gbps?"),
    ("soc_mtu: 256", "did you mean pcie.soc_mtu?"),
    ("network: 100", "network is a part"),
    ("network: {gbps: 100G}", "network.gbps: '100G' is not a plain number"),
    ("network: {gbps: 1:30}", "'1:30' is not a plain number"),
    ("network: {gbps: 2,5}", "without commas"),
    ("network: {gbps: no}", "must be a number"),
    ("network: {gbps: .nan}", "network.gbps"),
    ("network: {gbps: {assumed: fast}}", "network.gbps takes a value"),
    ("network: {gbps: {value: 1, input: a, assumed: b}}", "with one of"),
    ("pcie: {soc_mtu: 100}", "128, 256"),
    ("host: {ddio: false}", "needs dram"),
    ("soc:\n  # cores: 4", "line 2: soc has no value"),
    ("noise: 0\nnoise: 0.1", "line 3: noise is given twice"),
    ("soc: {cores: 2}\nsoc.cores: 4", "soc.cores is given twice"),
    ("soc.cores: 4\nsoc: null", "soc is given twice"),
    ("soc:\n\tcores: 4", "line 3: YAML takes no tab"),
    ("noise: !!bool maybe", "without a tag"),
    ("noise:\xa00\ndma: null", "no-break space"),
    ("soc: &a {dram: *a}", "*a names no earlier"),
    (bomb("[%s]"), "more than 10000 values"),
    (bomb("{<<: [%s]}"), "more than 10000 values"),
    ("noise: " + "[" * 100_000, "nested more than"),
    ("#" * 300_000, "over the limit"),
]


@pytest.mark.parametrize(("text", "message"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_refusals_name_the_file_and_the_cause(card, text, message):
    with pytest.raises(InputError, match=f"mine.yaml.*{re.escape(message)}"):
        card(text)


def test_half_a_part_is_refused_with_the_rest_of_it(card):
    with pytest.raises(InputError, match="has no dma; to add one, also give gbps, op_ns"):
        card("dma: {collapse_bytes: 2000000}", "stingray")


@pytest.mark.parametrize("extends", [None, "bluefield9", "[bluefield2]"])
def test_a_users_card_extends_a_shipped_one(card, extends):
    with pytest.raises(InputError, match="must name one of bluefield1, bluefield2"):
        card("noise: 0", extends)


@pytest.mark.parametrize("name", shipped_names())
def test_the_manual_counts_each_cards_bases(name):
    bases = [one.basis for one in load_card(name).parameters.values()]
    counts = " | ".join(str(bases.count(basis)) for basis in ("input", "source", "assumed"))
    assert re.search(rf"\| `{name}` \|.*\| {counts} \|", MANUAL.read_text())


def test_the_manuals_examples_load_and_its_tables_are_whole(tmp_path):
    manual = MANUAL.read_text()
    for number, example in enumerate(re.findall(r"```yaml\n(.*?)```", manual, re.DOTALL)):
        (path := tmp_path / f"{number}.yaml").write_text(example)
        load_card(str(path))
    keys = {name.rpartition(".")[2] for name in NAMES if name not in PARTS}
    assert [key for key in (*keys, *shipped_names()) if f"`{key}`" not in manual] == []
