"""YCSB workload files, and what `nictune run rkvs` refuses."""

import pytest
from command import assert_refused, nictune

from nictune.harness.errors import InputError
from nictune.harness.ycsb import Ycsb, read_ycsb


def read(tmp_path, text):
    (tmp_path / "workload").write_bytes(text.encode())
    return read_ycsb(tmp_path / "workload")


def test_what_a_file_leaves_out_is_as_in_ycsb(tmp_path):
    assert read(tmp_path, "recordcount=7") == Ycsb(7, 1000, 0.05, "uniform")


def test_every_form_of_a_java_property_is_read(tmp_path):
    text = (
        "\ufeff# a comment does not go on \\\r\nrecordcount=1\r\n! another\r\n\r\n"
        "  recordcount : 50\\\r\n   00 \r\nfieldcount 2\r\nfieldlength\t=\t32\r\n"
        "readproportion=3\r\nupdateproportion=1.\r\nscanproportion=0.0\r\nmaxscanlength=100\r\n"
        "requestdistribution=Hotspot\r\nhotspotdatafraction=.1\r\nhotspotopnfraction=9e-1\r\n"
        "workload=site.ycsb.workloads.CoreWorkload\r\noperationcount=10"
    )
    assert read(tmp_path, text) == Ycsb(5000, 64, 0.25, "hotspot", 0.1, 0.9)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("scanproportion=0.95", "line 2: scanproportion=0.95 is not supported"),
        ("insertproportion=0.05", "insertproportion=0.05 is not supported"),
        ("readmodifywriteproportion=0.5", "readmodifywriteproportion=0.5 is not supported"),
        ("requestdistribution=latest", "latest is not supported; use zipfian"),
        ("readallfields=false", "readallfields=false is not supported"),
        ("workload=site.ycsb.workloads.TimeSeriesWorkload", "TimeSeriesWorkload is not"),
        ("feildcount=1", "the nearest is fieldcount"),
        ("recordcount=1,000", "recordcount=1,000 must be a whole number"),
        ("recordcount=0", "recordcount=0 must be"),
        ("readproportion=0,5", "readproportion=0,5 must be a number"),
        ("readproportion=1e999", "readproportion=1e999 must be a number"),
        ("hotspotopnfraction=80", "from 0 to 1"),
        ("readproportion=0\nupdateproportion=0", "nothing to do"),
        ("fieldlength=500", "records of 5000 B"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, line, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, f"recordcount=10\n{line}\n")


def test_a_file_needs_a_record_count(tmp_path):
    with pytest.raises(InputError, match="no recordcount"):
        read(tmp_path, "# nothing\n")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["rkvs"], "needs RDMA"),
        (["rkvs", "--alternative", "a6"], "a5_read"),
        (["rkvs", "--workload", "absent"], "absent: No such file"),
        (["kv", "--workload", "absent"], "--workload does not apply"),
    ],
)
def test_the_command_refuses_mistakes(arguments, words):
    assert_refused(nictune("run", *arguments), words)
