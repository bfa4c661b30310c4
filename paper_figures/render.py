"""Lay a figure out, and save it."""

from pathlib import Path

from matplotlib import style
from matplotlib.figure import Figure
from PIL import Image

from closure_theory.plots.style import styled_axes
from paper_figures.plate import Plate

_PANEL_INCHES = (4.4, 3.4)
_DPI = 150
_PREVIEW_PIXELS = 1320
_STYLE = {
    "font.size": 10,
    "axes.titlesize": 10.5,
    "legend.fontsize": "small",
    "legend.frameon": False,
    "figure.constrained_layout.wspace": 0.06,
    "figure.constrained_layout.hspace": 0.06,
}


def draw_plate(plate: Plate, results: Path) -> Figure:
    """The figure, with a letter before each panel's title."""
    runs, rows = [evidence.runs for evidence in plate.evidence(results).values()], plate.layout.split(";")
    figure = Figure((_PANEL_INCHES[0] * len(rows[0]), _PANEL_INCHES[1] * len(rows)), _DPI, layout="constrained")
    panels = dict(sorted(figure.subplot_mosaic(plate.layout).items()))
    plate.draw([styled_axes(ax) for ax in panels.values()], *runs)
    for letter, ax in panels.items():
        ax.set_title(f"({letter}) " * (len(panels) > 1) + ax.get_title(), loc="left")
        ax.set_title("")
    return figure


def save_plate(plate: Plate, results: Path, stem: Path) -> None:
    """Write `stem`.png and `stem`.pdf, each with the caption in its metadata."""
    with style.context(["default", _STYLE]):
        figure = draw_plate(plate, results)
        # Laid out once for both formats, since that costs more than drawing does.
        if engine := figure.get_layout_engine():
            engine.execute(figure)
        figure.set_layout_engine(None)
        figure.savefig(stem.with_suffix(".png"), metadata={"Title": plate.title, "Description": plate.caption})
        figure.savefig(
            stem.with_suffix(".pdf"), metadata={"Title": plate.title, "Subject": plate.caption, "CreationDate": None}
        )


def save_preview(source: Path, target: Path) -> None:
    """A small copy of a PNG, for the manual."""
    with Image.open(source) as image:
        image.thumbnail((_PREVIEW_PIXELS, _PREVIEW_PIXELS), Image.Resampling.LANCZOS)
        image.convert("RGB").quantize(method=Image.Quantize.MAXCOVERAGE).save(target, optimize=True)
