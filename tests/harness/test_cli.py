"""The commands that need no testbed, and bad input to all of them."""

import json
import subprocess
import sys
import zipfile
from html.parser import HTMLParser

import pytest
import synthetic
from command import BIN, assert_refused, nictune
from nodes import TESTBED

from nictune.harness.paths import ROOT
from nictune.harness.testbed import ROLES
from nictune.harness.testbeds.local import local_testbed


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    path = tmp_path_factory.mktemp("run")
    (path / "measurements.csv").write_text(synthetic.csv_text(synthetic.rows(synthetic.card())))
    return path


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("tune bluefield9", "there is no testbed 'bluefield9'"),
        ("tune --seed -1", "seed"),
        ("tune --seed many", "--seed"),
        ("tune --fast", "--fast"),
        ("tune --out file/below", "is a file"),
        ("frobnicate", "frobnicate"),
        ("fit nowhere", "has no measurements.csv"),
        ("report nowhere", "has no measurements.csv"),
        ("predict . --op echo", "--path"),
        ("run memcached", "there is no app 'memcached'"),
        ("run kv --testbed rack", "there is no testbed 'rack'"),
        ("run kv --listen 11311", "HOST:PORT"),
        ("run kv --listen 127.0.0.1:70000", "HOST:PORT"),
        ("run kv --compress", "--compress does not apply to kv"),
        ("run kv --seconds nan", "--seconds"),
        ("run kv --tuning absent.json", "absent.json: No such file"),
        ("run replicate --input absent", "absent is not a file"),
        ("run replicate --input file --output file", "never overwrites"),
    ],
)
def test_bad_arguments_get_one_line(tmp_path, arguments, words):
    (tmp_path / "file").touch()
    assert_refused(nictune(*arguments.split(), cwd=tmp_path), words)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_running_an_app_or_an_experiment_needs_no_slow_library():
    code = """
import sys
from nictune.harness import cli
cli.app_for('--help')
from nictune.harness.apps import catalog, run
from nictune.harness.paper import steps
print(*{"matplotlib", "pandas", "scipy.optimize", "scipy.special"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split() == []


def test_asking_a_pool_loads_no_model():
    code = """
import sys
from nictune.harness import cli
from nictune.harness.pool import client, rates
cli.app_for("pool")
print(*{"pydantic.main", "numpy", "yaml", "filelock"} & sys.modules.keys())
"""
    assert subprocess.check_output([sys.executable, "-P", "-c", code], text=True).split() == []


def tuning(name="port.burst", value=8, **top):
    whole = {"format": 1, "fingerprint": TESTBED.fingerprint, "settings": {name: {"value": value}}}
    return json.dumps(whole | top)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (tuning()[:-5], "is not valid JSON"),
        ("[1]", "has no format number"),
        (tuning(format=2), "has format 2, and this nictune reads format 1"),
        ('{"format": 1}', "settings: Field required"),
        ('{"format": 1, "format": 1}', "format is given twice"),
        (tuning("port.brust"), "did you mean port.burst?"),
        (tuning(value=500), "port.burst must be a whole number from 1 to 128"),
        (tuning(value=None), "port.burst must be a whole number from 1 to 128"),
        (tuning(value="8"), "port.burst"),
        (tuning(value=True), "port.burst"),
        (tuning("scheduler.mean_thresh_us", float("nan")), "must be a number"),
        (tuning(fingerprint="bluefield-1234"), "was tuned on bluefield-1234"),
    ],
    ids=range(12),
)
def test_a_bad_tuning_file_gets_one_line(tmp_path, text, words):
    (tmp_path / "tuning.json").write_text(text)
    assert_refused(nictune("run", "kv", "--tuning", tmp_path / "tuning.json"), words)


@pytest.mark.parametrize(
    ("config", "words"),
    [("testbed=rack", "no testbed 'rack'"), ("quik=true", "quik"), ("quick=perhaps", "quick")],
)
def test_a_bad_snakemake_configuration_gets_one_line(tmp_path, config, words):
    command = [BIN / "snakemake", "tune", "-s", ROOT / "Snakefile", "--config", config]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2
    assert words in result.stderr.splitlines()[-1]
    assert "Traceback" not in result.stderr


def predict(run, *more):
    return nictune("predict", run, "--path", "soc-host", "--op", "dma_read", "--metric", *more)


def test_predict_gives_the_cards_numbers_with_intervals(run):
    result = predict(run, "gbps", "--size", 3000, "--size", 2**30, "--json")
    inside, outside = json.loads(result.stdout)
    assert inside["value"] == pytest.approx(3000 * 8e-3 / 1.3, rel=0.03)
    assert inside["low"] < inside["value"] < inside["high"]
    assert (inside["source"], inside["extrapolated"], outside["extrapolated"]) == (
        "simulated",
        False,
        True,
    )
    (on_core,) = json.loads(
        predict(run, "gbps", "--size", 3000, "--where", "engine=core", "--json").stdout
    )
    assert on_core["value"] == pytest.approx(16, rel=0.03)


def test_predict_names_what_was_measured_instead(run):
    assert_refused(predict(run, "joules", "--size", 1), "metric joules; there is: gbps, mops")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_a_report_is_offline_and_keeps_a_files_words_as_text(tmp_path):
    rows = synthetic.rows(synthetic.card()).replace({"sha256": "<script>$x^$&amp;</script>"})
    (tmp_path / "measurements.csv").write_text(synthetic.csv_text(rows))
    assert nictune("report", tmp_path).returncode == 0
    page = Page(tmp_path / "report.html")
    assert "script" not in page.tags
    assert "<script>$x^$&amp;</script>" in page.text
    assert len(page.links) > 5
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert "These settings are not verified" in page.text
    assert "from a simulated card" in page.text
    assert not (tmp_path / "tuning.json").exists()


def test_a_report_tells_of_a_setting_that_went_back(run, tmp_path):
    (tmp_path / "measurements.csv").write_text((run / "measurements.csv").read_text())
    lines = [
        f"simulated,kv,peak,channel.batch,{candidate},{rep},mops,{value + rep / 100}"
        for candidate, value in ((128, 1), (32, 2))
        for rep in range(4)
    ]
    header = "source,app,workload,setting,candidate,rep,metric,value"
    (tmp_path / "trials.csv").write_text("\n".join([header, *lines]))
    assert nictune("report", tmp_path).returncode == 0
    text = Page(tmp_path / "report.html").text
    assert "The model proposed 128, but in trials kv (peak) did 99 % better" in text


@pytest.mark.parametrize("count", range(1, 40))
def test_pollers_share_a_cpu_only_when_they_must(count):
    testbed = local_testbed(list(range(10, 10 + count)))
    assert all(len(set(testbed.member(role).cpus)) == testbed.cores(*ROLES) for role in ROLES)
    assert testbed.shares_cores({"client": 1, "soc": 1}) == (count < 2)
    assert testbed.shares_cores({"soc": 1, "host": 1}) == (count < 2)
    assert testbed.shares_cores({"soc": 1, "engine": 1}) == (count < 2)
    assert testbed.shares_cores(dict.fromkeys([*ROLES, "engine"], 1)) == (count < 4)
    assert count < 7 or not testbed.shares_cores(dict.fromkeys(ROLES, testbed.cores(*ROLES)))


def test_the_wheel_carries_all_that_a_tune_needs(tmp_path):
    subprocess.run(
        [ROOT / ".tools/bin/uv", "build", "-q", "--wheel", "-o", tmp_path, ROOT], check=True
    )
    names = set(zipfile.ZipFile(next(tmp_path.glob("*.whl"))).namelist())
    for folder in ("harness", "models", "playbooks", "probes", "profiles", "runtime", "workflows"):
        files = (p for p in (ROOT / folder).rglob("*") if p.is_file() and p.suffix != ".pyc")
        assert {f"nictune/{path.relative_to(ROOT)}" for path in files} <= names
    assert {"nictune/Snakefile", "nictune/meson.build", "nictune/meson_options.txt"} <= names


def test_pcie_prints_ceilings_and_packet_counts():
    arguments = ["pcie", "--gen", 4, "--lanes", 16, "--mps", 512, "--size", 4096]
    (row,) = json.loads(nictune(*arguments, "--soc-mps", 128, "--json").stdout)
    assert (row["write_gbps"], row["packets_host-soc"]) == (218.98, [40, 8])
    assert_refused(nictune(*arguments, "--mrrs", 100), "MaxReadReq is one of 128")
