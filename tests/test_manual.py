"""The code in the README and the manual runs, and their links lead somewhere."""

import importlib
import re
import shutil
import socket
from pathlib import Path
from unittest import mock

import pytest

import minigrad as mg
from minigrad.datasets import digits, folders
from minigrad.diagnose.registry import DETECTORS
from minigrad.engine.apply import all_ops
from minigrad.engine.dispatch import kernels
from scripts import write_derivatives
from tests.support import needs

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def code_of(page):
    """The page with all but its Python blanked out, so that a traceback gives the page's line."""
    parts = re.split(r"(?ms)(?<=^```python\n)(.*?)(?=^```)", page.read_text(encoding="utf-8"))
    return "".join(part if i % 2 else "\n" * part.count("\n") for i, part in enumerate(parts))


def a_model_and_its_data():
    model = mg.nn.Linear(2, 2)
    points = mg.datasets.moons(40)
    mg.watch(model).save("sgd.json")
    return {
        "model": model,
        "optimizer": mg.optim.Adam(model.parameters()),
        "loader": mg.utils.data.DataLoader(points, batch_size=10),
        "evaluate": lambda model: 0.5,
    }


def mnist_in_the_data_folder():
    shutil.copytree(digits.SAMPLE_FOLDER, "data")


# What a page's text assumes: a function that makes its files, and returns any names.
SETTINGS = {
    "data.md": mnist_in_the_data_folder,
    "gpu.md": a_model_and_its_data,
    "watch.md": a_model_and_its_data,
}
# What the text says of the code's results.
CLAIMS = {
    "README.md": "run.history['loss'][-1] < run.history['loss'][0] / 2 and not run.findings",
    "index.md": "run.history['loss'][-1] < run.history['loss'][0] / 2 and not run.findings",
    "guide.md": "boundary.accuracy > 0.95 and not run.findings",
    "findings.md": "[finding.code for finding in run.findings] == ['double-softmax']",
    "architecture.md": "mg.check_gradients(atan, 0.5 * ONES).passed and agrees",
    "observers.md": "len(view.sizes['0.weight']) == 100 and '<svg' in view.picture()",
}


@pytest.fixture
def a_new_user(tmp_path, monkeypatch):
    """An empty folder and no network, with the bundled sample for MNIST."""
    needs.module("pygraphviz")
    importlib.import_module("minigrad.kernels.cpu")  # before the registry is put back as it was
    shutil.copytree(digits.SAMPLE_FOLDER, tmp_path / "cache" / "mnist")
    monkeypatch.setattr(folders, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.delenv("MINIGRAD_DATA", raising=False)
    monkeypatch.setattr(socket, "create_connection", mock.Mock(side_effect=OSError("no network")))
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    with mock.patch.dict(all_ops), mock.patch.dict(DETECTORS), mock.patch.dict(kernels):
        yield


@pytest.mark.parametrize("page", [p for p in PAGES if code_of(p).strip()], ids=lambda p: p.name)
def test_the_code_runs(page, a_new_user):
    names = {"__name__": "__main__"} | (SETTINGS.get(page.name, dict)() or {})
    exec(compile(code_of(page), page, "exec"), names)
    if page.name in CLAIMS:
        assert eval(CLAIMS[page.name], names | {"ONES": mg.ones(3)})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_readme_lists_every_page():
    readme, *pages = PAGES
    listed = set(re.findall(r"\]\(docs/(\w+\.md)", readme.read_text(encoding="utf-8")))
    assert listed == {page.name for page in pages} - {"index.md"}


def test_the_table_of_derivatives_is_current():
    written = write_derivatives.PAGE.read_text(encoding="utf-8")
    assert written == write_derivatives.page(), "Run: python scripts/write_derivatives.py"
    assert "| `div(a, b)` | `a` | `g / b` |\n|  | `b` | `-g * out / b` |" in written
