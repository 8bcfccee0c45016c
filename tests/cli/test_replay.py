"""`minigrad replay`."""

import tempfile
import webbrowser
from pathlib import Path

import pytest

from minigrad.cli import main
from tests.support import needs

RUN = Path(__file__).parents[1] / "recording" / "training" / "run_version_1.json"


@pytest.fixture
def opened(monkeypatch, tmp_path):
    needs.module("pygraphviz")
    addresses = []
    monkeypatch.setattr(webbrowser, "open", lambda address: addresses.append(address) or True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return addresses


def test_a_saved_run_opens_as_a_page(opened, tmp_path):
    assert main(["replay", str(RUN)]) == 0
    (page,) = tmp_path.glob("*/run_version_1.html")
    assert "<title>version 1</title>" in page.read_text(encoding="utf-8")
    assert main(["replay", str(page)]) == 0
    assert opened == [page.resolve().as_uri()] * 2


def test_the_page_can_be_written_without_a_browser(opened, tmp_path, capsys):
    assert main(["replay", str(RUN), "--no-browser", "-o", str(tmp_path / "slide.html")]) == 0
    assert (tmp_path / "slide.html").exists() and not opened
    assert "slide.html" in capsys.readouterr().out


def test_a_missing_or_damaged_file_is_one_line_of_error(opened, tmp_path, capsys):
    (tmp_path / "cut.json").write_bytes(RUN.read_bytes()[:200])
    for name in ("cut.json", "absent.html"):
        assert main(["replay", str(tmp_path / name)]) == 1
        (line,) = capsys.readouterr().err.splitlines()
        assert name in line
    assert not opened
