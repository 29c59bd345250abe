"""What every plot shares: its look, a few drawing steps, and how it becomes a file."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.rcsetup import cycler

from qcompile.report.table import shortened

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
GREY = "#777777"
LIGHT_GREY = "#BBBBBB"
TEST_ACCURACY_LABEL = "test accuracy, %"

_STYLE = {
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 9,
    "legend.edgecolor": LIGHT_GREY,
    "legend.facecolor": "#F4F6F8",
    "legend.fontsize": 8,
    "svg.fonttype": "none",
    "svg.hashsalt": "qrun",
    "text.parse_math": False,  # A label with dollar signs is text.
}
_DPI = 130
_LONGEST_LABEL = 22

# A heat map shows less as it grows.
_MOST_ROWS_WITH_NUMBERS = 14
_MOST_ROWS_WITH_LABELS = 40
_MOST_VECTOR_CELLS = 900  # More are drawn as one bitmap, which keeps the SVG small.
_MOST_LEVEL_LETTERS = 30  # With more in all the columns' labels, those are slanted.
_DARK_CELL = 0.55  # A cell further up the colour scale has its number in white.


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn only when its files are asked for.

    Attributes
    ----------
    title : str
        The heading that a page gives it.
    draw : callable
        Takes an empty matplotlib figure, and draws on it.
    note : str
        The text below it on a page.
    size : tuple of float
        Its width and height, in inches.
    """

    title: str
    draw: Callable[[Figure], object]
    note: str = ""
    size: tuple[float, float] = (5.6, 3.6)

    def files(self, formats: Sequence[str]) -> dict[str, bytes]:
        """Draw the plot, and return the content of a file in each format, such as "svg"."""
        with _styled():
            figure = Figure(self.size, _DPI)
            FigureCanvasAgg(figure)
            self.draw(figure)
            # A figure that owns a layout engine, even a disabled one, is drawn twice for each file.
            ConstrainedLayoutEngine().execute(figure)
            return {file_format: _saved(figure, file_format) for file_format in formats}


@contextmanager
def _styled() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings():
        # The SVG holds text, which the browser's fonts draw.
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def _saved(figure: Figure, file_format: str) -> bytes:
    # Without a date, the same plot always gives the same file.
    metadata = {"Date": None} if file_format == "svg" else None
    file = io.BytesIO()
    figure.savefig(file, format=file_format, dpi=_DPI, metadata=metadata)
    return file.getvalue()


def short_label(label: object) -> str:
    """Return a name as one line of printable text that is short enough for an axis or a legend."""
    text = "".join(character if character.isprintable() else " " for character in str(label))
    return shortened(text, _LONGEST_LABEL)


def legend_above(figure: Figure, columns: int) -> None:
    """Add a legend, framed and outside the axes so that no data point can pass for a key."""
    figure.legend(loc="outside upper center", ncols=columns)


def whole_ticks(axes: Axes) -> None:
    """Put the ticks of the x axis at whole numbers only."""
    axes.locator_params(axis="x", integer=True, min_n_ticks=1)


def error_bars(shares: Sequence[float], intervals: Sequence[Any]) -> np.ndarray:
    """Return how far each interval reaches below and above its share, in percentage points.

    The result has the two rows that matplotlib's `errorbar` takes. An interval may be None, which
    gives no bar.
    """
    pairs = zip(shares, intervals, strict=True)
    ends = np.array([interval or (share, share) for share, interval in pairs])
    reaches = np.abs(ends - np.array(shares)[:, None])
    return 100 * reaches.T


def draw_heat_map(
    axes: Axes,
    values: np.ndarray,
    row_names: Sequence[object],
    column_names: Sequence[object],
    decimals: int = 0,
) -> None:
    """Draw a matrix as shaded cells, first row on top, with names and numbers where they fit."""
    mesh = axes.pcolormesh(values, cmap="Blues", rasterized=values.size > _MOST_VECTOR_CELLS)
    axes.set_ylim(len(row_names), 0)
    axes.spines[:].set_visible(False)
    longer_side = max(values.shape)
    if longer_side <= _MOST_ROWS_WITH_LABELS:
        _label_cells(axes, row_names, column_names)
    if longer_side <= _MOST_ROWS_WITH_NUMBERS:
        _number_cells(axes, values, mesh.norm, decimals)


def _label_cells(axes: Axes, row_names: Sequence[object], column_names: Sequence[object]) -> None:
    row_labels = [short_label(name) for name in row_names]
    column_labels = [short_label(name) for name in column_names]
    is_crowded = len("".join(column_labels)) > _MOST_LEVEL_LETTERS
    slant: dict[str, Any] = {"rotation": 35, "ha": "right"} if is_crowded else {}
    axes.set_xticks(np.arange(len(column_labels)) + 0.5, column_labels, **slant)
    axes.set_yticks(np.arange(len(row_labels)) + 0.5, row_labels)


def _number_cells(
    axes: Axes, values: np.ndarray, darkness: Callable[[Any], Any], decimals: int
) -> None:
    for (row, column), value in np.ndenumerate(values):
        if value == 0 or not np.isfinite(value):
            continue
        axes.text(
            column + 0.5,
            row + 0.5,
            f"{value:.{decimals}f}",
            ha="center",
            va="center",
            color="white" if darkness(value) > _DARK_CELL else "black",
            size=7.5,
            in_layout=False,
        )


def draw_confusion(axes: Axes, counts: np.ndarray, classes: Sequence[object]) -> None:
    """Draw a confusion matrix that has a row for each true class."""
    draw_heat_map(axes, counts, classes, classes)
    axes.set(xlabel="predicted", ylabel="true")
