"""The table of claims, and the rules for verdicts."""

import csv

import pytest
from corpus import CORPUS

from nictune.harness.paper.claims import Claim, load_claims
from nictune.harness.paper.papers import PAPERS
from nictune.harness.paper.verdicts import verdict_for
from nictune.harness.sim.cards import load_card, shipped_names

ORIGINAL = CORPUS.parent / "papers" / "claims.tsv"


@pytest.mark.skipif(
    not (CORPUS.name and ORIGINAL.exists()), reason="no papers are beside NICTUNE_CORPUS"
)
def test_the_table_has_the_papers_figures():
    def figure(text):
        return float(text) if text else None

    with ORIGINAL.open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    theirs = [(r["id"], r["kind"], figure(r["low"]), figure(r["high"]), r["unit"]) for r in rows]
    assert [(c.id, c.kind, c.low, c.high, c.unit) for c in load_claims().values()] == theirs


@pytest.mark.parametrize("paper", PAPERS.values(), ids=PAPERS)
def test_a_paper_reads_each_of_its_claims(paper):
    own = {claim.id for claim in load_claims().values() if claim.paper == paper.name}
    assert set(paper.misses) <= set(paper.readings) == own


def test_the_shipped_cards_cite_only_inputs():
    parameters = (one for name in shipped_names() for one in load_card(name).parameters.values())
    cited = {one.note for one in parameters if one.basis == "input"}
    assert {load_claims()[name].kind for name in cited} == {"input"}


@pytest.mark.parametrize(
    ("kind", "low", "high", "unit", "form", "value", "verdict"),
    [
        ("input", 200, 200, "Gbit/s", "range", 3, "input"),
        ("formula", 56, 56, "Gbit/s", "range", 56.5, "reproduced"),
        ("formula", 56, 56, "Gbit/s", "range", 56.6, "not-reproduced"),
        ("formula", 0.28, 0.28, "ratio", "range", 0.3, "not-reproduced"),
        ("prediction", 100, 200, "us", "range", 85.1, "reproduced"),
        ("prediction", 100, 200, "us", "range", 84.9, "not-reproduced"),
        ("implied", 100, 200, "us", "range", 229, "reproduced"),
        ("implied", 100, 200, "us", "range", 231, "not-reproduced"),
        ("prediction", 1.06, 1.09, "ratio", "range", 1.035, "reproduced"),
        ("prediction", 1.06, 1.09, "ratio", "range", 1.02, "direction"),
        ("prediction", 1.06, 1.09, "ratio", "range", 1.19, "direction"),
        ("prediction", 1.06, 1.09, "ratio", "range", 1.002, "not-reproduced"),
        ("prediction", 1.06, 1.09, "ratio", "range", 0.95, "not-reproduced"),
        ("prediction", 0.91, 0.94, "ratio", "range", 0.83, "reproduced"),
        ("prediction", 0.91, 0.94, "ratio", "range", 0.98, "direction"),
        ("prediction", 2.7, 4.6, "ratio", "range", 2.2, "direction"),
        ("prediction", 1, 1, "ratio", "range", 0.9, "reproduced"),
        ("prediction", 1, 1, "ratio", "range", 1.2, "not-reproduced"),
        ("prediction", 15, 15, "lines", "ceiling", 2, "reproduced"),
        ("prediction", 15, 15, "lines", "ceiling", 18, "not-reproduced"),
        ("prediction", 1.108, 1.123, "ratio", "ceiling", 0.99, "reproduced"),
    ],
)
def test_verdicts(kind, low, high, unit, form, value, verdict):
    claim = Claim(
        id="a.b", where="", kind=kind, low=low, high=high, unit=unit, form=form, description=""
    )
    assert verdict_for(claim, value) == verdict
