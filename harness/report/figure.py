"""A plot, and its image."""

import io
import warnings
from dataclasses import dataclass, field
from typing import Any, Literal

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from nictune.models.stats import Floats
from nictune.models.table import format_bytes

# Okabe and Ito's colours, which stay distinct for colour-blind readers.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000", "#999999")
MAX_DOTS = 300  # of one line
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "svg.fonttype": "none",
    "svg.hashsalt": "nictune",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "#e8e8e8",
}


@dataclass
class Line:
    label: str
    dots: tuple[Floats, Floats]
    fit: tuple[Floats, Floats] | None = None
    band: tuple[Floats, Floats] | None = None  # around the fit
    mark: float | None = None  # a place on the x axis that the model found


@dataclass
class Plot:
    section: str
    title: str
    source: str
    y_label: str
    x_label: str = "size"
    lines: list[Line] = field(default_factory=list)

    def legend(self) -> list[tuple[str, str]]:
        return [(colour, line.label) for colour, line in zip(COLOURS, self.lines, strict=False)]

    def _draw_line(self, axes: Axes, line: Line, colour: str) -> None:
        step = 1 + len(line.dots[0]) // MAX_DOTS
        axes.plot(line.dots[0][::step], line.dots[1][::step], ".", ms=4, alpha=0.35, color=colour)
        if line.fit:
            axes.plot(*line.fit, lw=1.4, color=colour)
        if line.fit and line.band:
            axes.fill_between(line.fit[0], *line.band, alpha=0.12, lw=0, color=colour)
        if line.mark:
            axes.axvline(line.mark, ls=":", lw=1.2, color=colour)

    def _set_axes(self, axes: Axes) -> None:
        axes.set_xscale("log", base=2)
        axes.set_yscale("log")
        in_bytes = self.x_label in ("size", "working set", "address range")
        low, high = axes.get_ylim()
        steps = (1,) if high > 300 * low else (1, 2, 5) if high > 3 * low else range(1, 10)
        axes.xaxis.set_major_locator(LogLocator(base=2, numticks=5))
        axes.yaxis.set_major_locator(LogLocator(subs=tuple(steps)))
        axes.xaxis.set_major_formatter(
            FuncFormatter(lambda x, _: format_bytes(x) if in_bytes else f"{x:g}")
        )
        axes.yaxis.set_major_formatter(FuncFormatter(lambda y, _: f"{y:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.set(xlabel=self.x_label, ylabel=self.y_label)
        axes.set_title(self.source, loc="right", fontsize=8, color="#666666", pad=3)

    def _draw(self, figure: Figure, box: tuple[float, float, float, float]) -> None:
        axes = figure.add_axes(box)
        for line, colour in zip(self.lines, COLOURS, strict=False):
            self._draw_line(axes, line, colour)
        self._set_axes(axes)

    def image(self, kind: Literal["svg", "png"]) -> bytes:
        """Without the title and legend, which are the page's text. A PNG gets a legend too."""
        content = io.BytesIO()
        labelled = [
            Line2D([], [], color=c, label=label[:70]) for c, label in self.legend() if label
        ]
        extra_in = 0.19 * len(labelled) if kind == "png" else 0
        height_in = 3.1 + extra_in
        with mpl.rc_context(STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            figure = Figure(figsize=(4.8, height_in))
            self._draw(figure, (0.14, (0.47 + extra_in) / height_in, 0.8, 2.42 / height_in))
            if extra_in:
                figure.legend(handles=labelled, loc="lower left", frameon=False, fontsize=8)
            blank = ("Date", "Creator", "Type", "Format") if kind == "svg" else ("Software",)
            figure.savefig(content, format=kind, dpi=130, metadata=dict.fromkeys(blank))
        return content.getvalue()
