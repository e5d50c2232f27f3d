"""The file that declares tenants."""

import pytest
from command import assert_refused, nictune

from nictune.harness.errors import InputError
from nictune.harness.paths import ROOT
from nictune.harness.tenants.file import read_tenancy

CARD = ("--testbed", "sim:liquidio-cn2360")


def read(tmp_path, text):
    (tmp_path / "t.yaml").write_text(text, newline="")
    return read_tenancy(tmp_path / "t.yaml")


@pytest.mark.parametrize(
    "typed",
    [
        "tenants:\n  a: {app: kv, mac: 52-54-00-12-34-56, memory: 32M}\n",
        "\ufefftenants:\r\n- name: a\r\n  app: kv\r\n  mac: 52:54:00:12:34:56\r\n  memory: 32m",
    ],
)
def test_it_may_be_typed_in_several_ways(tmp_path, typed):
    clean = 'tenants: [{name: a, app: kv, mac: "52:54:00:12:34:56", memory: 32 MiB}]'
    assert read(tmp_path, typed) == read(tmp_path, clean)
    assert read(tmp_path, typed).tenants[0].memory_bytes == 2**25


def test_isolation_is_on_unless_it_is_turned_off(tmp_path):
    def lacking(line):
        found = read(tmp_path, f"tenants: [{{app: kv}}]\n{line}").isolation
        return [name for name, is_on in found if not is_on]

    assert lacking("") == []
    assert lacking("isolation: {cache: off}") == ["cache"]
    assert len(lacking("isolation: off")) == 6


@pytest.mark.parametrize(
    ("tenants", "words"),
    [
        ("", "at least 1"),
        ("kv", "tenant 1: it must be a mapping"),
        ("{app: vswich}", "no app 'vswich'; choose vswitch"),
        ("{app: kv, name: a, wieght: 2}", "tenant a: wieght: there is no such key"),
        ("{app: kv, weight: 0}", "weight: .* greater than or equal to 1"),
        ("{app: kv, cores: yes}", "cores: it must be a number"),
        ("{app: kv, memory: 16}", "memory: .* with its unit"),
        ("{app: kv, mac: 'ff:ff:ff:ff:ff:ff'}", "mac: .* unicast"),
        ("{app: kv, mac: '02:6e:74:00:00:02'}, {app: kv}", "2 tenants have the mac"),
        ("{app: kv, name: a}, {app: kv, name: a}", "2 tenants have the name a"),
        ("{app: kv, name: a.b}", "ASCII letters"),
        ("{app: kv, load: {rate: 5, flood: true}}", "either a rate or"),
        ("{app: vswitch, options: {rules: [{actions: [fly]}]}}", "no action 'fly'"),
        ("{app: vswitch, options: {rules: [{actions: ['output:1']}]}}", "need 2 `classes`"),
        ("{app: vswitch, options: {rules: [{actions: drop, match: {src: '::1'}}]}}", "IPv4"),
        ("{app: kv, name: no}", "put it in quotes"),
        ("{app: vswitch, options: {rules: [{actions: host}]}}", "rules.1: .*from: wire"),
        ("{app: vswitch, options: {rules: [{actions: [output: 1]}]}}", "need 2 `classes`"),
        ("{app: ~nobody0/a.c, options: {cores: 2}}", "cores is the runtime's"),
        ("{app: a.c, options: {x: 0.5}}", "x must be a text, or a whole number"),
        (", ".join(["{app: kv}"] * 17), "at most 16"),
    ],
)
def test_a_mistake_is_named(tmp_path, tenants, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, f"tenants: [{tenants}]")


def test_more_than_the_card_has_is_refused_with_the_shortfall(tmp_path):
    path = tmp_path / "t.yaml"
    path.write_text(
        "tenants: [{app: kv, cores: 10, memory: 10 GiB}, {app: kv, cores: 8, memory: 8G}]"
    )
    path.write_text(path.read_text() + "\negress_gbps: 40")
    done = nictune("run", "--tenants", path, *CARD)
    assert_refused(done, "40 Gbit/s, and its link has 25")
    assert_refused(done, "18 cores, and it has 15", "3 too few", "it has 16 GiB: 2 GiB too little")
    assert_refused(nictune("run", "kv", "--tenants", path), "takes no APP")


def test_the_command_prints_each_tenant_and_its_source():
    path = ROOT / "examples" / "tenants" / "cohabitants.yaml"
    done = nictune("run", "--tenants", path, *CARD, "--seconds", 0.002)
    _, *rows, last = done.stdout.splitlines()
    assert [row.split()[0] for row in rows] == [one.name for one in read_tenancy(path).tenants]
    assert last == "[simulated, default settings, all isolation on]"
