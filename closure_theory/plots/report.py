"""A result as one HTML page that needs no other file, no script and no network."""

import base64
import html
import io
import sys
from collections.abc import Callable, Mapping
from string import Template
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from tabulate import tabulate

from closure_theory import __version__
from closure_theory.results import Summary

_PAGE = Template("""<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>$title</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; color: #222; background: white; max-width: 62rem; margin: 2rem auto;
       padding: 0 1rem; }
h1 { font-size: 1.4rem; border-left: 5px solid #0072B2; background: #eef5fa; padding: 0.7rem 1rem; }
h2 { font-size: 1.05rem; margin: 1.8rem 0 0.4rem; }
.plots { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr)); gap: 1rem; }
.table { overflow-x: auto; }
img { width: 100%; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { text-align: left; padding: 0.2rem 1.5rem 0.2rem 0; border-bottom: 1px solid #ddd; }
li { overflow-wrap: anywhere; }
footer { color: #666; margin-top: 2rem; }
</style>
<p>$title</p>
<h1>$verdict</h1>
<div class="plots">$plots</div>
<h2>Scores</h2>
<div class="table">$table</div>
<ul>$notes</ul>
<h2>Settings</h2>
<div class="table">$settings</div>
<footer>closure-theory $version, Python $python</footer>
</html>
""")


def report_page(summary: Summary, plots: Mapping[str, Callable[[Axes], Axes]], settings: Mapping[str, Any]) -> str:
    """The page for `summary`. `plots` draws each picture, keyed by its description."""
    rows = [(name, "–" if value is None else value) for name, value in settings.items()]
    return _PAGE.substitute(
        title=html.escape(summary.title),
        verdict=html.escape(summary.verdict),
        plots="".join(_image(draw, description) for description, draw in plots.items()),
        table=tabulate(summary.table, "keys", "html", disable_numparse=True),
        notes="".join(f"<li>{html.escape(note)}</li>" for note in summary.notes),
        settings=tabulate(rows, tablefmt="html", disable_numparse=True),
        version=__version__,
        python=sys.version.split()[0],
    )


def _image(draw: Callable[[Axes], Axes], description: str) -> str:
    figure, picture = Figure(figsize=(5.8, 4.0), layout="constrained"), io.BytesIO()
    draw(figure.add_subplot())
    figure.savefig(picture, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(picture.getvalue()).decode()
    return f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{encoded}">'
