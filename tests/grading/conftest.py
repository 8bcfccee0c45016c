import os

import pytest

from tests.grading.classroom import TEACHERS_FILE, write


@pytest.fixture(scope="module", autouse=True)
def quick_workers(tmp_path_factory):
    """Where Python may write no bytecode, every worker would compile the whole package anew."""
    with pytest.MonkeyPatch.context() as patch:
        if os.environ.get("PYTHONDONTWRITEBYTECODE"):
            patch.delenv("PYTHONDONTWRITEBYTECODE")
            patch.setenv("PYTHONPYCACHEPREFIX", str(tmp_path_factory.getbasetemp() / "bytecode"))
        yield


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(write(tmp_path, {"ours.py": TEACHERS_FILE}))
    return tmp_path
