"""perftest logs, lspci output and tables, as people save them."""

import itertools
import json
import re

import pandas as pd
import pytest
from command import assert_refused, nictune
from corpus import CORPUS, needs_corpus, sources
from hypothesis import given
from hypothesis import strategies as st
from perftest_logs import RULE, bandwidth, banner, card, latency, lspci

from nictune.harness.analysis import load_models
from nictune.harness.errors import InputError
from nictune.harness.importers import perftest
from nictune.harness.importers.merge import import_files
from nictune.harness.importers.result import Defaults
from nictune.harness.tables import read_measurements

MIB_S_GBPS = 2**20 * 8 / 1e9
SOME = [64, 4096, 65536]
LOG = banner(qps=4) + bandwidth(card(), SOME)


def add(tmp_path, *texts, link_gbps=None, **defaults):
    files = [tmp_path / f"file{len(list(tmp_path.iterdir())) + n}" for n in range(len(texts))]
    for path, text in zip(files, texts, strict=True):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return import_files(files, tmp_path / "run", Defaults(**defaults), link_gbps)


def stored(tmp_path):
    return read_measurements(tmp_path / "run" / "measurements.csv")


def read(text, **defaults):
    found = perftest.read(text, Defaults(**defaults), "log")
    return pd.concat(found.blocks, ignore_index=True).fillna("")


def values(rows, metric):
    return list(rows[rows["metric"] == metric]["value"])


@pytest.mark.parametrize("unit", ["Gb/sec", "MB/sec", "MiB/sec"])
def test_every_unit_becomes_gigabits(unit):
    rows = read(banner() + bandwidth(card(), SOME, unit))
    assert values(rows, "gbps") == pytest.approx([2.048, 98, 98], rel=0.002)
    assert values(rows, "mops")[0] == 4


@pytest.mark.parametrize(
    ("title", "op", "variant", "factor"),
    [
        ("RDMA_Write Latency Test", "write", "", 2),
        ("RDMA_Write_imm Latency Test", "write", "imm", 2),
        ("Send Latency Multicast Test", "send", "multicast", 2),
        ("RDMA_Read Latency Test", "read", "", 1),
        ("Atomic FETCH_AND_ADD Latency Test", "atomic", "fetch_and_add", 1),
    ],
)
def test_latency_is_the_whole_round_trip(title, op, variant, factor):
    rows = read(banner(title, depth=1) + latency(lambda size: 2, [8]))
    assert (set(rows["op"]), set(rows["variant"])) == ({op}, {variant})
    halves = {"min": 1.8, "max": 6, "p50": 2, "mean": 2.2, "p99": 3, "p999": 4}
    assert dict(zip(rows["metric"], rows["value"], strict=True)) == {
        f"latency_{name}_us": pytest.approx(factor * value) for name, value in halves.items()
    }


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        (
            "#bytes #iterations BW peak[MB/sec] BW average[MB/sec]",
            "8 10 0.00 1000",
            {"gbps": 8.388608},
        ),
        (
            "#bytes #iterations t_avg[usec] tps average",
            "8 999 1.5 333333.33",
            {"latency_mean_us": 3},
        ),
        (
            "#bytes #sl #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps] CPU_Util[%]",
            "1000 3 10 9.00 8.00 1.000000 55.5",
            {"gbps": 8, "mops": 1},
        ),
        (
            "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps] BW Port1[Gb/sec] "
            "MsgRate Port1[Mpps] BW Port2[Gb/sec] MsgRate Port2[Mpps]",
            "1000 10 0.00 8.00 1.000000 5.00 0.625 3.00 0.375",
            {"gbps": 8, "mops": 1},
        ),
        (
            "#bytes #iterations BW peak[Gb/sec] BW average[Gb/sec] MsgRate[Mpps]",
            "2 10 0.00 0.00 0.020000",
            {"mops": 0.02},
        ),
    ],
    ids=["old", "duration", "qos", "ports", "too slow to print"],
)
def test_columns_come_from_the_header(header, row, expected):
    rows = read(f" {header}\n {row}\n", op="send")
    assert dict(zip(rows["metric"], rows["value"], strict=True)) == expected


def prefixed(prefix_of):
    return "".join(f"{prefix_of(n)}{line}\n" for n, line in enumerate(LOG.splitlines()))


@pytest.mark.parametrize(
    "text",
    [
        LOG.upper().replace("NIC_0", "nic_0"),
        LOG.lower(),
        LOG.replace(".", ","),
        LOG.expandtabs(),
        re.sub(r"(?m)^ +", "", LOG),
        LOG.replace("\n 4096", "\nConflicting CPU frequency values detected: 1 != 2.\n\n 4096"),
        LOG.replace("\n 64 ", "\n\x00\x00\x1b[32m 64 "),
        "$ ib_write_bw -a\nI couldn't set it, and was unable to.\n" + LOG + "real 0m1.0s\n1 2\n",
        "```\n" + LOG + "```\nDevice: another\n",
        prefixed(lambda n: "[rank 3] "),
        prefixed(lambda n: "[1,0]<stdout>:"),
        prefixed(lambda n: "node 7 | "),
        prefixed(lambda n: f"2026-01-02T03:04:{n:02}.5Z "),
        prefixed(lambda n: f"{n + 1:6}\t"),
        prefixed(lambda n: "> "),
        prefixed(lambda n: "# "),
    ],
    ids=range(16),
)
def test_saved_forms_read_like_the_clean_log(text):
    found = perftest.read(text, Defaults(), "log")
    assert (found.notes, len(found.blocks)) == ([], 1)
    pd.testing.assert_frame_equal(found.blocks[0], read(LOG))


def test_interleaved_processes_keep_their_own_banners():
    logs = [LOG, banner("RDMA_Read Latency Test", depth=1) + latency(lambda size: 3, SOME)]
    lines = [
        [f"[rank {rank}] {line}" for line in log.splitlines()] for rank, log in enumerate(logs)
    ]
    rows = read("\n".join(itertools.chain(*zip(*lines, strict=True))))
    assert values(rows.query("op == 'read' and qps == '1'"), "latency_p50_us") == [3, 3, 3]
    assert len(values(rows.query("op == 'write' and qps == '4'"), "gbps")) == 3


def test_unlike_runs_in_one_log_stay_apart(tmp_path):
    both = banner("RDMA_Write Bidirectional BW Test") + bandwidth(card(8, 190), SOME)
    both += f"\n Local results: \n{RULE}\n" + bandwidth(card(), SOME)
    others = [banner(qps=2), banner(depth=1), banner(mtu=1024), banner(more=[" Post List : 8"])]
    add(tmp_path, both + "".join(head + bandwidth(card(), SOME) for head in [banner(), *others]))
    rows = stored(tmp_path)
    assert set(rows["rep"]) == {0}
    assert values(rows[rows["direction"] == "both"], "gbps")[-1] == 190
    assert values(rows[rows["direction"] == "local"], "gbps")[-1] == 98
    assert len(rows) == 7 * 6


def test_a_table_without_a_banner_is_never_guessed_at(tmp_path):
    table = "$ ib_read_bw -a\n" + bandwidth(card(), SOME)
    for text in (table, LOG + table, LOG.removesuffix(RULE + "\n") + table):
        with pytest.raises(InputError, match="give --op"):
            add(tmp_path, LOG, text)
    assert not (tmp_path / "run").exists()
    add(tmp_path, LOG + table, op="read")
    assert list(stored(tmp_path)["op"]) == ["write"] * 6 + ["read"] * 6


def test_a_new_command_ends_the_run_before_it():
    server = banner("RDMA_Read Latency Test", depth=None)
    text = server + "me@node:~$ ib_write_lat peer | tail -3\n" + latency(lambda size: 2, [8])
    assert values(read(text, op="write").query("op == 'write'"), "latency_p50_us") == [4]
    gpu = "allocated GPU buffer address at 0x1\n"
    assert set(read(server + "$ ib_write_bw\n" + gpu + LOG)["memory"]) == {"gpu"}
    assert set(read(gpu + " Couldn't allocate MR\n" + LOG)["memory"]) == {""}


def test_unlike_runs_that_print_at_once_are_not_guessed_at():
    tables = 2 * bandwidth(card(), SOME)
    for other in (banner("RDMA_Read BW Test"), banner(device="nic_1")):
        found = perftest.read(banner() + other + tables + LOG, Defaults(), "log")
        assert "printed at once, lines 23, 28" in found.notes[0]
        assert [set(block["qps"]) for block in found.blocks] == [{"4"}]
    assert len(read(banner(depth=None, device="server") + banner() + tables)) == 12


def test_the_oldest_banner_gives_its_settings():
    head = "RDMA_Write BW Test\nNumber of qp's running 2\nEach Qp will post 50 messages each time\n"
    rows = read(head + "Inline data is used up to 400 bytes message\n" + bandwidth(card(), [64]))
    assert list(rows.loc[0, ["qps", "depth", "inline"]]) == ["2", "50", "400"]


@pytest.mark.parametrize(
    "text",
    [
        LOG.replace("\n 4096", "\nsize=4096: 4096"),
        LOG.replace("2.990723", "2.990723Conflicting CPU frequency values"),
        banner() + bandwidth(lambda size: 0 if size == 4096 else 1, SOME),
    ],
    ids=["prefixed", "glued", "zero"],
)
def test_no_row_vanishes_without_a_note(text):
    assert perftest.read(text, Defaults(), "log").notes == ["skipped damaged results on line 14"]


def test_damaged_rows_are_named_and_the_rest_kept():
    text = LOG.replace("98.00 \t\t 2.99", "9.00 \t\t 2.99").replace(" 64         5000", " 64")
    found = perftest.read(text, Defaults(), "log")
    assert found.notes == ["skipped damaged results on lines 13, 14"]
    assert set(found.blocks[0]["size"]) == {65536}


@given(st.lists(st.tuples(st.integers(0, len(LOG)), st.text("0123456789.,-\n #e[]", max_size=9))))
def test_a_mangled_log_gives_sound_rows_or_a_message(edits):
    text = LOG
    for at, new in edits:
        text = text[:at] + new + text[at + 3 :]
    found = perftest.read(text, Defaults(op="write"), "log")
    for block in found.blocks if found else []:
        assert (block["value"] > 0).all()
        assert (block["size"] >= 1).all()


JSON_4_5 = """{
test_info: {
test: RDMA_Write_BW_Test,
Dual_port: OFF,
Device: "nic_0",
Number_of_qps: 4,
Connection_type: RC,
TX_depth : 128,
Mtu: 4096,
Link_type: Ethernet,
},
results: {
MsgSize: 65536,
n_iterations: 5000,
BW_peak: %s,
BW_average: %s,
MsgRate: 0.186920,
},
}
"""


@pytest.mark.parametrize("shown", ["98.00", "11682.51"])
def test_json_of_either_form_and_unit_reads_like_the_text(shown):
    invalid = JSON_4_5 % (shown, shown)
    valid = re.sub(r"(?m)^(\w+) ?: ", r'"\1": ', re.sub(r": ([A-Z]\w+),", r': "\1",', invalid))
    valid = json.dumps(json.loads(valid.replace(",\n}", "\n}")))
    expected = read(LOG).query("size == 65536").reset_index(drop=True)
    for text in (invalid, valid):
        pd.testing.assert_frame_equal(read(text), expected, check_like=True, rtol=1e-4)


def test_json_sections_come_in_either_order_and_beside_text():
    objects = [
        {"test_info": {"test": f"{verb}_Latency_Test"}, "results": {"MsgSize": 2, "t_avg": 3}}
        for verb in ("RDMA_Read", "Send")
    ]
    rows = read(LOG + json.dumps(objects, sort_keys=True) + JSON_4_5 % ("98.00", "98.00"))
    assert values(rows, "latency_mean_us") == [3, 6]
    assert len(values(rows, "gbps")) == 3


def test_json_latency_is_doubled_too():
    text = '{"test_info": {"test": "Send_Latency_Test"}, "results": {"MsgSize": 2, "t_avg": 1.25}}'
    assert values(read(text), "latency_mean_us") == [2.5]


def test_importing_adds_but_never_twice(tmp_path):
    assert add(tmp_path, LOG)[0].added == 6
    before = (tmp_path / "run" / "measurements.csv").read_bytes()
    again = add(tmp_path, LOG, LOG.replace("\n", "\r\n"), before)
    assert [(one.added, one.already_there) for one in again] == [(0, 6)] * 3
    assert (tmp_path / "run" / "measurements.csv").read_bytes() == before

    # The log has grown by a run, most of whose values happen to be the same.
    assert add(tmp_path, LOG + banner(qps=4) + bandwidth(card(4.1), SOME))[0].added == 6
    assert list(stored(tmp_path)["rep"]) == [0] * 6 + [1] * 6


@pytest.mark.parametrize("change", [("\n", "\r"), ("\n", "\r\r\n"), (" ", "\u00a0")])
def test_line_ends_and_no_break_spaces_change_nothing(tmp_path, change):
    add(tmp_path, LOG, lspci())
    again = add(tmp_path, LOG.replace(*change), lspci().replace(*change))
    assert [(one.added, one.already_there) for one in again] == [(0, 6), (0, 6)]


def test_a_link_fact_can_be_put_back(tmp_path):
    added = [add(tmp_path, LOG, link_gbps=gbps)[1].added for gbps in (100, 200, 100, 100)]
    assert added == [1, 1, 1, 0]
    assert load_models(tmp_path / "run").find("line_rate_gbps")[0].value == 100


def test_a_servers_echo_of_its_client_is_no_repeat(tmp_path):
    server = banner(qps=4, depth=None, device="far") + bandwidth(card(), SOME[-1:])
    assert [one.added for one in add(tmp_path, server, LOG)] == [0, 6]
    assert add(tmp_path, banner(depth=None) + bandwidth(card(gbps=50), SOME[-1:]))[0].added == 2


def test_runs_that_disagree_get_advice_and_labels_part_them(tmp_path):
    slow = banner(qps=4) + bandwidth(card(2, 40), SOME)
    assert "--label" in add(tmp_path, LOG, slow)[-1].notes[0]
    add(tmp_path, slow, label="far socket")
    assert values(stored(tmp_path).query("label == 'far socket' and rep == 0"), "gbps")[-1] == 40


def test_a_failed_run_is_named_and_skipped(tmp_path):
    files = {"good": LOG, "bad": banner() + " Completion with error at client\n", "empty": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    result = nictune("import", *files, "--out", "run", cwd=tmp_path)
    assert (result.returncode, result.stdout) == (0, "Added 6 values to run/measurements.csv\n")
    assert result.stderr.splitlines() == [
        "bad: skipped a failed run, line 12: Completion with error at client",
        "empty: skipped: it is empty",
    ]
    assert nictune("import", "bad", "--out", "other", cwd=tmp_path).returncode == 2
    assert_refused(nictune("import", "good", "absent", "--out", "other", cwd=tmp_path), "absent")
    assert_refused(
        nictune("import", "good", "--path", "up", "--out", "other", cwd=tmp_path), "--path"
    )
    assert not (tmp_path / "other").exists()


TABLE = "op,size,metric,value\nwrite,64,gbps,1.5\nwrite,64,gbps,1.75\nread,4096,mops,2.25\n"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMy card\r\n\r\n" + TABLE.replace("\n", "\r\n") + ",,,\r\n",
        TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(",", "\t").upper(),
        TABLE.replace("\n", ",\n").replace("value,", "value,path"),
    ],
    ids=range(4),
)
def test_a_table_needs_four_columns_however_it_was_saved(tmp_path, text):
    add(tmp_path, text)
    rows = stored(tmp_path).drop(columns="origin").to_numpy().tolist()
    assert rows == [
        ["imported", "csv", "client-host", "write", 64, 1, 1, 0, "gbps", 1.5],
        ["imported", "csv", "client-host", "write", 64, 1, 1, 1, "gbps", 1.75],
        ["imported", "csv", "client-host", "read", 4096, 1, 1, 0, "mops", 2.25],
    ]
    assert add(tmp_path, TABLE)[0].added == 0


def test_a_table_that_grew_adds_only_its_new_rows(tmp_path):
    grown = TABLE + "write,64,gbps,1.5\n"
    other_day = "op,size,metric,value\nwrite,64,gbps,1.75\nread,4096,mops,3\n"
    texts = (TABLE, grown, grown, TABLE, other_day)
    assert [add(tmp_path, text)[0].added for text in texts] == [3, 1, 0, 0, 2]

    header, first, *_ = (tmp_path / "run" / "measurements.csv").read_text().splitlines()
    (summary,) = add(tmp_path, "\n".join([header, first, first.replace("1.5", "9")]))
    assert (summary.added, summary.already_there) == (1, 1)


@pytest.mark.parametrize("name", ["origin", "self", "_file"])
def test_any_column_name_is_a_dimension(tmp_path, name):
    head = f"op,size,metric,value,{name}\n"
    add(tmp_path, head + "read,64,gbps,1,lab\nread,64,gbps,2,rack\n")
    add(tmp_path, head + "write,64,gbps,3,lab\n")
    assert len(load_models(tmp_path / "run").series) == 3


def test_a_dimensions_spelling_does_not_split_a_curve(tmp_path):
    rows = "".join(f"read,64,gbps,1,{word}\n" for word in ("Caf\u00e9", "CAFE\u0301"))
    add(tmp_path, "op,size,metric,value,site\n" + rows)
    assert set(stored(tmp_path)["site"]) == {"Caf\u00e9"}


def test_a_table_keeps_its_source_and_the_run_keeps_its_rows(tmp_path):
    own = "source,probe,path,op,size,batch,threads,rep,metric,value,engine\n"
    own += "software,dma,soc-host,dma_read,64,8,1,7,mops,0.123456789,core\n"
    (tmp_path / "run").mkdir()
    (tmp_path / "run" / "measurements.csv").write_text(own)
    before = stored(tmp_path).to_dict("records")[0]
    add(tmp_path, "Source,Op,Size,Metric,Value\nSimulated,write,64,gbps,1\n")
    first, second = stored(tmp_path).to_dict("records")
    assert first == before | {"origin": ""}
    assert (second["source"], second["engine"]) == ("simulated", "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("op,size,value\nwrite,1,1\n", "no header line with the columns op, size, metric, value"),
        (TABLE.replace("4096", "4K"), "line 4: size '4K' is not a number"),
        (TABLE.replace("read", "réad").encode("latin-1"), "is not UTF-8"),
        (
            "op,size,metric,value,when\n" + "".join(f"read,1,gbps,1,t{n}\n" for n in range(4001)),
            "over the limit of 4,000; the column when alone has 4,00. values",
        ),
        (
            "op,size,metric,value,when\n" + "".join(f"read,{n},gbps,1,t{n}\n" for n in (1, 2, 3)),
            "the column when differs from size to size",
        ),
        (TABLE + "\n" * 2_000_000, "over the limit of 2,000,000 lines"),
        (b" " * (32 * 2**20 + 1), "over the limit of 32 MiB for a log"),
    ],
    ids=range(7),
)
def test_a_bad_file_changes_nothing(tmp_path, text, message):
    add(tmp_path, LOG)
    before = (tmp_path / "run" / "measurements.csv").read_bytes()
    with pytest.raises(InputError, match=message):
        add(tmp_path, TABLE, text)
    assert (tmp_path / "run" / "measurements.csv").read_bytes() == before


def test_a_name_stays_text_in_the_table_and_both_reports(tmp_path):
    names = ["=1+1", "<img/src=x>", "[a](https://b)|@c"]
    add(tmp_path, *(banner(device=name) + bandwidth(card(), SOME) for name in names[:2]))
    add(tmp_path, LOG, label=names[2])
    run = tmp_path / "run"
    assert ",'=1+1," in (run / "measurements.csv").read_text()
    assert set(stored(tmp_path)["device"]) == {*names[:2], "nic_0"}

    assert nictune("report", run, "--markdown").returncode == 0
    page, markdown = ((run / name).read_text() for name in ("report.html", "report.md"))
    assert "&lt;img/src=x&gt;" in page
    assert "<img/" not in page + markdown
    assert "\\[a\\](https:\u2060//b)\\|@\u2060c" in markdown
    plots = re.findall(r"\]\((report-plots/.*)\)", markdown)
    assert plots
    assert all((run / plot).read_bytes().startswith(b"\x89PNG") for plot in plots)


def link_facts(tmp_path):
    rows = stored(tmp_path)
    return dict(zip(rows["metric"], rows["value"], strict=True))


def test_lspci_gives_what_is_in_force_on_the_network_device(tmp_path):
    function = (
        "17:00.2 Ethernet controller: Its virtual function\n\t\tLnkSta:\tSpeed unknown, Width x0\n"
    )
    add(tmp_path, lspci("00:01.0", 32, 4, 512, "PCI bridge") + lspci(gts=8, lanes=8) + function)
    assert link_facts(tmp_path) == {
        **{"link_gts": 8, "link_lanes": 8, "capable_gts": 16, "capable_lanes": 16},
        **{"max_payload_bytes": 256, "max_read_bytes": 512},
    }


def test_a_failed_run_is_named_even_beside_lspci(tmp_path):
    (summary,) = add(tmp_path, lspci() + banner() + " Completion with error at client\n")
    assert (summary.added, summary.failed) == (6, True)
    assert "Completion with error" in summary.notes[0]


def test_lspci_asks_when_it_cannot_know(tmp_path):
    two = lspci() + lspci("0000:b1:00.0", lanes=4)
    with pytest.raises(InputError, match=r"choose with --device from 17:00\.0, 0000:b1:00\.0"):
        add(tmp_path, two)
    with pytest.raises(InputError, match="as root"):
        add(tmp_path, "17:00.0 Ethernet controller: NIC\n\tCapabilities: <access denied>\n")
    add(tmp_path, two, device="B1:00.0")
    assert link_facts(tmp_path)["link_lanes"] == 4


def spot_values(text):
    """Of the first and last rows, as the catalogue words them."""
    for spot in re.findall(r"(?:first|last): ([^;]*)", text):
        size = int(re.search(r"size=(\d+)", spot)[1])
        names = {"t_typical": "latency_p50_us", "t_avg": "latency_mean_us", "msg_rate": "mops"}
        names |= {"t_min": "latency_min_us", "t_max": "latency_max_us", "bw_avg": "gbps"}
        for name, value, unit in re.findall(r"(t_\w+|bw_avg|msg_rate)=([\d.]+) ?([\w/]+)", spot):
            yield size, names[name], float(value) * (MIB_S_GBPS if unit == "MB/sec" else 1)


@needs_corpus
def test_every_public_log_imports_with_its_spot_values(tmp_path):
    checked = 0
    for number, source in enumerate(sources("perftest/")):
        op = "write" if "write" in source["path"] else "read"
        (summary,) = import_files(
            [CORPUS / source["path"]], tmp_path / str(number), Defaults(op=op)
        )[:1]
        assert summary.failed == ("FAILED" in source["what_it_measures"]), source["path"]
        assert bool(summary.added) != source["spot_values"].startswith("0 result"), source["path"]
        spots = list(spot_values(source["spot_values"]))
        rows = read_measurements(tmp_path / str(number) / "measurements.csv") if spots else None
        for size, metric, value in spots:
            assert pytest.approx(value) in values(rows[rows["size"] == size], metric), source[
                "path"
            ]
            checked += 1
    assert checked > 140


@needs_corpus
def test_every_public_lspci_dump_imports(tmp_path):
    found = set()
    for number, path in enumerate(
        sorted([*CORPUS.glob("lspci/*/*"), *CORPUS.glob("pcie/*/*/lspci*")])
    ):
        import_files([path], tmp_path / str(number) / "run", Defaults())
        facts = link_facts(tmp_path / str(number))
        found.add(
            tuple(
                facts[n] for n in ("link_gts", "link_lanes", "max_payload_bytes", "max_read_bytes")
            )
        )
    assert found == {
        (8, 8, 256, 512),
        (16, 16, 256, 4096),
        (32, 16, 256, 512),
        (32, 16, 256, 4096),
        (32, 16, 512, 512),
    }
