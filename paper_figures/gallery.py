"""The manual's page of figures, written from their captions and the records."""

import itertools
import textwrap
from pathlib import Path

from paper_figures.plate import FOLDERS, PARTS, load_plate
from validation.claim import Evidence
from validation.scorecard import score

_INTRODUCTION = """# Figures

```sh
python -m paper_figures                    # all of them, as PNG and PDF, into figures/
python -m paper_figures 6 --out out        # one, by its number in the first paper or by its name
python -m paper_figures --results runs     # from your own runs of the claims
python -m paper_figures --gallery docs     # also rewrite this page and its pictures
```

Run these in a checkout. Theory is computed on the spot, and measurements are read from `validation/results`, so
nothing is trained and torch is not needed. This page is written from the captions in `paper_figures/`.

The first paper's images were not available. Each numbered figure shows what the paper's text says of that number,
measured on our smaller models. Unless a caption says otherwise, a dot is one seed, nudged sideways so that all
show; a thin line or a pale bar is the mean over seeds; and a wide pale line is a prediction with no fitted constant.
Verdicts are computed from the records. Each links to the scorecard, which has the rule, the paper's numbers, ours, and
the departures from the paper's set-up."""


def gallery_page(results: Path) -> str:
    """The page in Markdown. It expects each figure's preview in images/."""
    blocks = [_INTRODUCTION]
    for part, names in itertools.groupby(FOLDERS, FOLDERS.__getitem__):
        blocks += [f"## {PARTS[part]}", *(_entry(name, results) for name in names)]
    return "\n\n".join(blocks) + "\n"


def _entry(name: str, results: Path) -> str:
    plate = load_plate(name)
    caption = textwrap.fill(f"`{name}`. {plate.caption}", 120, break_on_hyphens=False)
    verdicts = "\n".join(itertools.starmap(_verdict, plate.evidence(results).items()))
    return "\n\n".join(filter(None, [f"### {plate.title}", f"![{plate.title}](images/{name}.png)", caption, verdicts]))


def _verdict(claim: str, evidence: Evidence) -> str:
    seeds = ", ".join(map(str, evidence.seeds)) + "; quick preset" * (evidence.preset == "quick")
    return f"- [{claim}](scorecard.md#{claim}): **{score(claim, evidence)['verdict']}** (seeds {seeds})"
