"""Fills in the templates."""

import re
from pathlib import Path
from typing import Any

from nictune.harness import folder
from nictune.harness.errors import printable
from nictune.harness.files import write_atomically
from nictune.harness.report import words
from nictune.harness.report.content import Content, gather
from nictune.harness.report.summary import summarize
from nictune.harness.report.templates import svg_url, templates_in
from nictune.models.settings import SETTINGS, format_value
from nictune.models.table import describe, format_bytes

BRIEF_PLOTS = 4


def _markdown_text(value: object) -> str:
    """No markup, and nothing that a tracker would turn into a link or a mention."""
    text = re.sub(r"[\\`*\[\]|~$!]|(?<!\w)_|_(?![^\W_])", r"\\\g<0>", printable(str(value)))
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"[@#]|:(?=//)|(?<=www)\.", "\\g<0>\u2060", text)


def _render(name: str, report: Content, **options: Any) -> str:
    templates = templates_in(Path(__file__).parent, **options)
    templates.filters |= {
        "value": format_value,
        "bytes": format_bytes,
        "conditions": describe,
        "data_url": lambda plot: svg_url(plot.image("svg")),
    }
    names = {"words": words, "catalogue": SETTINGS, "plot_folder": folder.PLOTS}
    return templates.get_template(name).render(report=report, answers=summarize(report), **names)


def _write_markdown(run: Path, report: Content) -> None:
    plots = run / folder.PLOTS
    plots.mkdir(exist_ok=True)
    for stale in plots.glob("plot-*.png"):
        if re.fullmatch(r"plot-\d{2,3}", stale.stem):
            stale.unlink()
    for number, plot in enumerate(report.plots, 1):
        write_atomically(plots / f"plot-{number:02}.png", plot.image("png"))
    write_atomically(
        run / folder.MARKDOWN, _render("report.md.j2", report, finalize=_markdown_text)
    )


def write_report(run: Path, markdown: bool = False, is_brief: bool = False) -> list[Path]:
    report = gather(run, BRIEF_PLOTS) if is_brief else gather(run)
    write_atomically(run / folder.REPORT, _render("report.html.j2", report, autoescape=True))
    if markdown:
        _write_markdown(run, report)
    return [run / folder.REPORT, *[run / folder.MARKDOWN] * markdown]
