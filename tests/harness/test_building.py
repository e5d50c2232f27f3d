"""Building on this computer, with a project that takes a second."""

import subprocess

import pytest

from nictune.harness import building, sources
from nictune.harness.errors import NictuneError


@pytest.fixture
def main_c(tmp_path, monkeypatch):
    root = tmp_path / "root"
    (root / "runtime").mkdir(parents=True)
    (root / "meson_options.txt").touch()
    (root / "meson.build").write_text(
        "project('small', 'c')\nexecutable('small', 'runtime/main.c', install: true)\n"
    )
    monkeypatch.setattr(sources, "ROOT", root)
    return root / "runtime" / "main.c"


def test_a_build_is_kept_until_the_sources_change(main_c, tmp_path, capsys):
    home = tmp_path / 'a "home"'
    main_c.write_text("int main(void) { return 7; }")
    built = building.build_here(home)
    assert subprocess.run([built / "small"]).returncode == 7
    assert building.build_here(home) == built
    assert capsys.readouterr().err.count("Building") == 1

    main_c.write_text("nonsense")
    with pytest.raises(NictuneError, match=r"the build failed: .*error.*build\.log"):
        building.build_here(home)
