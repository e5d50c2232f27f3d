"""measurements.csv as people and spreadsheets save it."""

import pytest

from nictune.harness import files
from nictune.harness.errors import InputError
from nictune.harness.tables import read_measurements, read_trials

HEADER = "source,probe,path,op,size,batch,threads,rep,metric,value\n"
CLEAN = (
    HEADER + "software,echo,client-soc,echo,64,1,1,0,mops,12.5\n"
    "software,echo,client-soc,echo,65536,1,1,0,mops,1234.125\n"
)
SEMICOLONS = CLEAN.replace(",", ";")


def read(tmp_path, content):
    path = tmp_path / "measurements.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_measurements(path).to_dict("records")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",,\n") + ",,,\n\n",
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.upper(),
        "My card, first run\n\n" + CLEAN,
        "sep=;\n" + SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        SEMICOLONS.replace("1234.125", "1.234,125")
        .replace("12.5", "12,5")
        .replace("65536", "65.536"),
        CLEAN.replace("65536", '"65,536"').replace("1234.125", '"1,234.125"'),
        CLEAN.replace("65536", "65\u202f536"),
        CLEAN.replace("12.5", "1.25E+01").replace(",64,", ",64.0,"),
    ],
    ids=range(14),
)
def test_saved_forms_read_like_the_clean_file(tmp_path, text):
    rows = read(tmp_path, text)
    assert [(row["size"], row["value"]) for row in rows] == [(64, 12.5), (65536, 1234.125)]
    assert rows == read(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "has no header line with the columns source, probe"),
        (HEADER, "has no measurements"),
        (CLEAN.encode("utf-16"), "is not UTF-8"),
        (CLEAN.replace("12.5", "fast"), "line 2: value 'fast' is not a number"),
        (CLEAN.replace("12.5", "inf"), "line 2: value 'inf' is not a number"),
        (CLEAN.replace("12.5", ""), "line 2: value is empty"),
        ("title\n" + CLEAN.replace("12.5", "-1"), "line 3: value '-1' is negative"),
        (CLEAN.replace("12.5", "12,5"), "line 2: field 11 has no name in the header"),
        (CLEAN.replace(",64,", ",0,"), "line 2: size '0' must be at least 1"),
        (CLEAN.replace(",64,", ",6.4,"), "line 2: size '6.4' is not a whole number"),
        (CLEAN.replace("software", "guessed"), "line 2: source 'guessed' is not one of"),
        (CLEAN.replace("value\n", "value,size\n"), "has the column size twice"),
        (
            SEMICOLONS.replace("12.5", "12").replace("1234.125", "1,234"),
            "line 3: value '1,234' could have a decimal mark or a thousands separator",
        ),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_the_cause(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text)


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "measurements.csv").open("wb") as file:
        file.truncate(files.MAX_FILE_BYTES + 1)
    with pytest.raises(InputError, match="over the limit of 256 MiB"):
        read_measurements(tmp_path / "measurements.csv")


def test_a_spreadsheets_candidates_still_match(tmp_path):
    lines = [f"software;kv;peak;channel.batch;{c};0;mops;1,5" for c in ("65536,00", "Never", "")]
    header = "source;app;workload;setting;candidate;rep;metric;value"
    (tmp_path / "trials.csv").write_text("\n".join([header, *lines]))
    assert list(read_trials(tmp_path / "trials.csv")["candidate"]) == ["65536", "never", ""]


def test_a_threshold_may_have_a_decimal_comma(tmp_path):
    rows = [f"software;analytics;peak;scheduler.mean_thresh_us;{c};0;mops;1,5" for c in ("4,65", 9)]
    header = "source;app;workload;setting;candidate;rep;metric;value"
    (tmp_path / "trials.csv").write_text("\n".join([header, *rows]))
    assert list(read_trials(tmp_path / "trials.csv")["candidate"]) == ["4.65", "9"]
