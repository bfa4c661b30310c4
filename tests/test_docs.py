"""The Python in the README, the manual and the notebook runs, and the manual's links lead somewhere."""

import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner

from validation import scorecard

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    text = page.read_text(encoding="utf-8")
    if page.suffix == ".ipynb":
        return ["".join(cell["source"]) for cell in json.loads(text)["cells"] if cell["cell_type"] == "code"]
    return re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", list(filter(code_of, [*PAGES, *(ROOT / "docs").glob("*.ipynb")])), ids=lambda page: page.name
)
def test_code_runs(page, tmp_path, monkeypatch):
    blocks = code_of(page)
    if re.search(r"\b(torch|closure_train)\b", "".join(blocks)):
        pytest.importorskip("torch")
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for number, block in enumerate(blocks, 1):
        exec(compile(block, f"{page.name}, block {number}", "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    prose = re.sub(r"^```.*?^```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL | re.MULTILINE)
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_scorecard_page_follows_the_records():
    printed = CliRunner().invoke(scorecard.command, ["--markdown"]).stdout
    assert (ROOT / "docs" / "scorecard.md").read_text(encoding="utf-8") == printed
