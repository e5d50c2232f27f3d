"""Rates, the files of pools and plans, the stored state, and who counts as up."""

import json
import shutil
from pathlib import Path

import pytest
from command import assert_refused, nictune

from nictune.harness.errors import InputError
from nictune.harness.paths import ROOT
from nictune.harness.pool.capacity import plan_capacity
from nictune.harness.pool.decisions import decide, make_do
from nictune.harness.pool.file import PoolFile, read_file
from nictune.harness.pool.folder import PoolFolder
from nictune.harness.pool.health import Health
from nictune.harness.pool.nodes import new_state
from nictune.harness.pool.rates import format_gbps, parse_gbps

# Written by a pool with format 1. Later versions must read it, so never make it again.
SAMPLE = Path(__file__).with_name("format-1")


@pytest.mark.parametrize(
    ("text", "gbps"),
    [
        ("10Gbps", 10),
        (" 2.5 gbit/s", 2.5),
        ("500M", 0.5),
        ("1Tb/s", 1000),
        (".5Gbps", 0.5),
        ("40GBPS", 40),
    ],
)
def test_rates(text, gbps):
    assert parse_gbps(text) == parse_gbps(format_gbps(gbps)) == gbps


@pytest.mark.parametrize(
    "text", ["10", "10GB/s", "10GBps", "1,5Gbps", "-1Gbps", "0Gbps", "nanGbps", "9999Tbps", True]
)
def test_what_is_no_rate(text):
    with pytest.raises(ValueError, match="it must be"):
        parse_gbps(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "needs a mapping"),
        ("cards: {a: {cores: 1}}", "cards.a.cores"),
        ("cards: {a: {engines: [regex]}}", "a needs `cores`"),
        ("cards: {a: {cores: 2, engines: [regexp]}}", "'regex'"),
        ("cards: {a: {cores: 2, link: 100}}", "with its unit"),
        ("cards: {a: {tuned: nowhere}}", "testbed.json"),
        ("cards: {entry: {cores: 2}}", "where traffic enters"),
        ("testbed: sim:bluefield2\ncards: {a: {cores: 2}}", "local or an inventory"),
        ("failover: 3\ncards: {a: {cores: 2}}", "failover"),
    ],
)
def test_a_bad_pool_is_refused(tmp_path, text, words):
    (file := tmp_path / "pool.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        new_state(read_file(file, PoolFile), file, False)


def test_commands_without_a_pool_say_so(tmp_path):
    assert_refused(nictune("pool", "status", "--pool", tmp_path), "no pool is up")
    assert not list(tmp_path.iterdir())


def test_a_stored_pool_opens_and_its_app_makes_do_with_what_is_left(tmp_path):
    folder = PoolFolder(shutil.copytree(SAMPLE, tmp_path / "pool"))
    pool = folder.read()
    app = pool.apps["ipsec-gateway"]
    assert json.loads(folder.state_path.read_text()) == {"format": 1} | pool.model_dump(mode="json")
    assert decide(pool, app, app.target_gbps, {0, 1}).places == app.places
    left = make_do(pool, app, {0})
    assert (left.gbps, left.shortage, left.places[-1]) == (0, "a card with the engine aes_gcm", [])
    folder.state_path.write_text(
        folder.state_path.read_text().replace('"format": 1', '"format": 2')
    )
    with pytest.raises(InputError, match="has format 2"):
        folder.read()


def test_planning_names_the_cards_and_what_they_lack(tmp_path):
    example = ROOT / "examples/pool/rack.yaml"
    found = json.loads(nictune("pool", "plan", example, "--json").stdout)
    assert found["price"] < found["heuristic"]["price"]
    # 80 % of 50 Gbit/s of regex on each
    assert (found["cards"]["scanner"], found["cards"]["sealer"]) == (2, 1)
    (file := tmp_path / "plan.yaml").write_text(
        example.read_text().replace("target: 60", "target: 320")
    )
    with pytest.raises(InputError, match=r"lack .*; they carry \d\d\.\d% of every target"):
        plan_capacity(file, 0)
    profile = SAMPLE / "profiles" / "ipsec-gateway.json"
    apps = json.dumps({"b": {"target": "1Mbps", "profile": str(profile)}})
    file.write_text(f"cards: {{a: {{cores: 8, engines: regex aes_gcm}}}}\napps: {apps}")
    found = plan_capacity(file, 1)
    assert (found["cards"], found["sources"]) == ({"a": 1}, ["software"])


def hearing(*deaf):
    """Of three cards and the entry. Each pair is a listener, and whom it does not hear."""
    return [[0 if (a, b) in deaf else b + 1 for b in range(4)] for a in range(4)]


def test_a_card_stays_while_the_entry_hears_it_and_returns_when_all_do():
    health = Health(patience_s=1)
    assert health.usable(hearing((3, 1)), {0, 1, 2}, 0) == {0, 2}
    assert health.usable([None, None, None, hearing()[3]], {0, 1, 2}, 0) == {0, 1, 2}
    assert health.usable(hearing((0, 1)), {0, 2}, 0) == {0, 2}
    assert health.usable([*hearing()[:2], [1, 99, 3, 4], hearing()[3]], {0, 2}, 0) == {0, 2}
    assert health.usable(hearing(), {0, 2}, 0) == {0, 1, 2}


def test_of_cards_that_stay_apart_the_one_in_most_pairs_goes():
    health, heard = Health(patience_s=1), hearing((0, 2), (1, 2))
    assert health.usable(heard, {0, 1, 2}, 0) == {0, 1, 2}
    assert health.usable(heard, {0, 1, 2}, 2) == {0, 1}
