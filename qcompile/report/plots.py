"""What every plot shares: its look, and becoming SVG and PNG."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
_STYLE = {
    "axes.prop_cycle": f"cycler(color={[colour.lstrip('#') for colour in COLOURS]})",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 9,
    "legend.edgecolor": "#BBBBBB",
    "legend.facecolor": "#F4F6F8",
    "legend.fontsize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "qrun",
    "text.parse_math": False,  # A label with dollar signs is text.
}
_DPI = 130
_LONGEST_LABEL = 22
_MOST_WRITTEN_CELLS = 14


@dataclass(frozen=True)
class Plot:
    title: str
    draw: Callable[[Figure], object]
    note: str = ""
    size: tuple[float, float] = (5.6, 3.6)

    def files(self, kinds: Sequence[str]) -> dict[str, bytes]:
        with _styled():
            # A figure that owns a layout engine, even a disabled one, is drawn twice for each file.
            figure = Figure(self.size, _DPI)
            FigureCanvasAgg(figure)
            self.draw(figure)
            ConstrainedLayoutEngine().execute(figure)
            files = {}
            for kind in kinds:
                metadata = {"Date": None} if kind == "svg" else None
                figure.savefig(file := io.BytesIO(), format=kind, dpi=_DPI, metadata=metadata)
                files[kind] = file.getvalue()
        return files


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        warnings.filterwarnings(
            "ignore", "Glyph .* missing"
        )  # The SVG holds text, which the browser's fonts draw.
        yield


def short(label: object) -> str:
    text = "".join(character if character.isprintable() else " " for character in str(label))
    return text if len(text) <= _LONGEST_LABEL else text[: _LONGEST_LABEL - 1] + "…"


def legend_above(figure: Any, columns: int) -> None:
    """Framed and outside the axes, so that no data point can pass for one of its keys."""
    figure.legend(loc="outside upper center", ncols=columns)


def whole_ticks(axes: Any) -> None:
    axes.xaxis.get_major_locator().set_params(integer=True, min_n_ticks=1)


def heat_map(
    axes: Any,
    values: np.ndarray,
    rows: Sequence[object],
    columns: Sequence[object],
    digits: int = 0,
) -> None:
    mesh = axes.pcolormesh(values, cmap="Blues", rasterized=values.size > 900)
    axes.set_ylim(len(rows), 0)
    axes.spines[:].set_visible(False)
    if max(values.shape) <= 40:
        slanted = (
            {"rotation": 35, "ha": "right"}
            if sum(len(short(name)) for name in columns) > 30
            else {}
        )
        axes.set_xticks(np.arange(len(columns)) + 0.5, list(map(short, columns)), **slanted)
        axes.set_yticks(np.arange(len(rows)) + 0.5, list(map(short, rows)))
    if max(values.shape) <= _MOST_WRITTEN_CELLS:
        for (row, column), value in np.ndenumerate(values):
            if value and np.isfinite(value):
                colour = "white" if mesh.norm(value) > 0.55 else "black"
                axes.text(
                    column + 0.5,
                    row + 0.5,
                    f"{value:.{digits}f}",
                    ha="center",
                    va="center",
                    color=colour,
                    size=7.5,
                    in_layout=False,
                )


def confusion(axes: Any, counts: np.ndarray, classes: Sequence[object]) -> None:
    heat_map(axes, counts, classes, classes)
    axes.set(xlabel="predicted", ylabel="true")


def error_bars(values: Sequence[float], intervals: Sequence[Any]) -> np.ndarray:
    """In points, as matplotlib wants them: how far each interval reaches below and above its value."""
    ends = np.array(
        [interval or (value, value) for value, interval in zip(values, intervals, strict=True)]
    )
    return 100 * np.abs(ends - np.array(values)[:, None]).T
