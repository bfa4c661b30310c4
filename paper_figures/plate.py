"""What a figure is, and how the figures are found."""

import importlib
import pkgutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from validation.claim import Evidence, load_evidence

# Each folder of figures, and its heading in the gallery.
PARTS = {"first_paper": "The Rank-One Corner", "second_paper": "Factored representations", "ours": "Our own"}
# A figure's name is that of its file, with dashes.
FOLDERS = {
    module.name.replace("_", "-"): part
    for part in PARTS
    for module in pkgutil.iter_modules([str(Path(__file__).parent / part)])
}


@dataclass(frozen=True)
class Plate:
    """A figure and its caption. Each figure's file defines one, as `PLATE`.

    Args:
        title: A heading for the caption.
        caption: What is drawn, and what stands in for the paper's experiment. It states no result.
        layout: A letter for each panel, with ";" between rows, as in matplotlib's `subplot_mosaic`.
        draw: Takes the panels in the order of their letters, and then the runs of each of `claims`.
        claims: The claims whose records it reads.
    """

    title: str
    caption: str
    layout: str
    draw: Callable[..., None]
    claims: tuple[str, ...] = ()

    def evidence(self, results: Path) -> dict[str, Evidence]:
        """The evidence for each claim, from the records in `results`."""
        found = {claim: evidence for claim in self.claims if (evidence := load_evidence(claim, results))}
        if missing := " ".join(claim for claim in self.claims if claim not in found):
            raise FileNotFoundError(f"records are missing; run `python -m validation run {missing} --out {results}`")
        return found


def load_plate(name: str) -> Plate:
    return importlib.import_module(f"{__package__}.{FOLDERS[name]}.{name.replace('-', '_')}").PLATE
