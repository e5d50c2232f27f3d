"""A paper's figure as an image."""

import io
import math
from textwrap import fill

import matplotlib as mpl
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure as Canvas
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from nictune.harness.paper.paper import Figure, Panel
from nictune.harness.report.figure import COLOURS, STYLE
from nictune.models.table import format_bytes, short

MAX_COLUMNS = 3
PANEL_IN = (3.8, 2.9)
MARKERS = "os^vDP*X"  # curves often coincide, and hollow shapes still show them all
BAR_SHARE = 0.8
BAR_LABEL_CHARACTERS = 6
# What fits side by side in a panel. More is turned.
LEVEL_BARS, LEVEL_CHARACTERS = 12, 48
BYTE_AXES = ("size", "address range")


def _highest(panel: Panel) -> float:
    combine = sum if panel.stacked else max
    xs = {x for curve in panel.curves.values() for x in curve}
    return max(combine([curve.get(x, 0.0) for curve in panel.curves.values()]) for x in xs)


def _name_bars(axes: Axes, names: list[str]) -> None:
    wrapped = [fill(name, BAR_LABEL_CHARACTERS, break_long_words=False) for name in names]
    widest = max(len(line) for name in wrapped for line in name.split("\n"))
    if widest * len(names) > LEVEL_CHARACTERS:
        axes.set_xticks(range(len(names)), names, rotation=30, ha="right")
    else:
        axes.set_xticks(range(len(names)), wrapped)


def _draw_bars(axes: Axes, panel: Panel, labels: list[str]) -> None:
    names = list(dict.fromkeys(x for curve in panel.curves.values() for x in curve))
    width = BAR_SHARE / (1 if panel.stacked else len(panel.curves))
    heights = dict.fromkeys(names, 0.0)
    is_crowded = len(names) * len(panel.curves) > LEVEL_BARS
    for number, (label, curve) in enumerate(panel.curves.items()):
        shift = 0 if panel.stacked else (number + 0.5) * width - BAR_SHARE / 2
        places, below = [names.index(x) + shift for x in curve], [heights[x] for x in curve]
        colour = COLOURS[labels.index(label) % len(COLOURS)]
        bars = axes.bar(places, list(curve.values()), width, below, label=label, color=colour)
        if panel.stacked:
            heights |= {x: heights[x] + y for x, y in curve.items()}
        else:
            axes.bar_label(bars, fmt=short, fontsize=7, padding=1, rotation=90 * is_crowded)
    for place, total in enumerate(heights.values() if panel.stacked else ()):
        axes.text(place, total, short(total), ha="center", va="bottom", fontsize=7)
    _name_bars(axes, [str(name) for name in names])
    axes.grid(axis="x", visible=False)
    axes.set_axisbelow(True)


def _draw_lines(axes: Axes, panel: Panel, labels: list[str]) -> None:
    for label, curve in panel.curves.items():
        style = labels.index(label) % len(COLOURS)
        xs = [panel.places[label][x] for x in curve] if panel.places else list(curve)
        look = {"marker": MARKERS[style], "color": COLOURS[style], "label": label}
        axes.plot(xs, list(curve.values()), lw=1.2, ms=4, mfc="none", **look)  # type: ignore[arg-type]
    if panel.x_label in BYTE_AXES:
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_locator(LogLocator(base=2, numticks=5))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda x, _: format_bytes(x)))
    else:
        axes.xaxis.set_major_locator(MaxNLocator(nbins=6, integer=True))


def _draw(axes: Axes, panel: Panel, labels: list[str], source: str) -> None:
    has_names = any(isinstance(x, str) for curve in panel.curves.values() for x in curve)
    (_draw_bars if has_names else _draw_lines)(axes, panel, labels)
    axes.set(xlabel=panel.x_label, ylabel=panel.y_label)
    if panel.log_y:
        axes.set_yscale("log")
        axes.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
    else:
        axes.set_ylim(0, (1.2 if has_names else 1.1) * _highest(panel) or 1)
    axes.set_title(panel.title, loc="left", fontsize=9)
    axes.set_title(source, loc="right", fontsize=8, color="#c43c00")


def figure_svg(figure: Figure, source: str) -> bytes | None:
    """Each panel bears its source, so that no copy of it loses that. None: nothing was measured."""
    panels = [panel for panel in figure.panels if any(panel.curves.values())]
    if not panels:
        return None
    labels = list(dict.fromkeys(label for panel in panels for label in panel.curves))
    columns = min(len(panels), figure.columns or (2 if len(panels) == 4 else MAX_COLUMNS))
    rows, content = math.ceil(len(panels) / columns), io.BytesIO()
    with mpl.rc_context(STYLE):
        canvas = Canvas((PANEL_IN[0] * columns, PANEL_IN[1] * rows + 0.4), layout="constrained")
        handles: dict[str, Artist] = {}
        for number, panel in enumerate(panels, 1):
            axes = canvas.add_subplot(rows, columns, number)
            _draw(axes, panel, labels, source)
            handles |= {n: h for h, n in zip(*axes.get_legend_handles_labels(), strict=True)}
        if len(handles) > 1:
            look = {"ncols": columns + 1, "frameon": False}
            canvas.legend(handles.values(), handles, loc="outside lower center", **look)
        blank = dict.fromkeys(("Date", "Creator", "Type", "Format"))
        canvas.savefig(content, format="svg", metadata=blank)
    return content.getvalue()
