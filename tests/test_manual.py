"""The manual's examples and notebooks run as they are written, in the demo's folder."""

import re
import shlex
import shutil
import subprocess
import sys
from operator import attrgetter
from pathlib import Path

import pytest

from hsiscale.cli import main
from hsiscale.demo import write_inputs

ROOT = Path(__file__).parents[1]
# An example that needs a user's own file or hardware follows a comment that says so.
EXAMPLE = re.compile(r"(?<!-->\n)^```(python|sh)\n(.*?)^```", re.M | re.S)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text()) and page.name != "deep.md"  # which .ci/deep runs
]

pytestmark = pytest.mark.manual


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    write_inputs(folder := tmp_path_factory.mktemp("demo"), 145, overwrite=False)
    return folder


@pytest.mark.filterwarnings("ignore::hsiscale.errors.DataWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples(page, demo, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(demo, tmp_path / "demo"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    examples = EXAMPLE.findall(page.read_text())
    for text in (text for language, text in examples if language == "sh"):
        for command in re.findall(r"^hsiscale (.*)", text.replace("\\\n", ""), re.M):
            assert main(shlex.split(command, comments=True)) == 0, command
    Path("example.py").write_text(
        "\n".join(text for language, text in examples if language == "python")
    )
    subprocess.run([sys.executable, "example.py"], check=True)


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("docs/notebooks/*.ipynb")), ids=lambda path: path.name
)
def test_notebooks(path, tmp_path, monkeypatch):
    import nbclient
    import nbformat

    notebook = nbformat.read(path, as_version=4)
    assert not any(cell.get("outputs") for cell in notebook.cells)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    nbclient.execute(notebook, cwd=str(tmp_path), timeout=300)
    shown = {
        kind
        for cell in notebook.cells
        for each in cell.get("outputs", [])
        for kind in each.get("data", {})
    }
    assert {"image/png", "text/html"} <= shown


def test_every_name_in_the_table_for_newcomers_exists():
    import hsiscale as hs

    names = set(re.findall(r"`hs\.([\w.]+)", (ROOT / "docs/migrating.md").read_text()))
    assert len(names) > 40
    assert all(callable(attrgetter(name)(hs)) for name in names)
