"""What other systems do differently, played out on this one."""

import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from minigrad.runtime import files
from tests.support import needs

ROOT = Path(__file__).parents[1]
PRINT_EVERYTHING = """
import sys
import minigrad as mg
from minigrad import cli, nn, optim

model = nn.Sequential(nn.Embedding(5, 4), nn.Linear(4, 40), nn.GELU(), nn.Linear(40, 3))
optimizer = optim.Adam(model.parameters())
x = mg.randint(0, 5, (300,))
with mg.watch(model, optimizer) as run, mg.profile() as profile, mg.log_ops():
    loss = nn.functional.cross_entropy(model(x)[[0, 2, 1]].softmax(1), x[:3] % 3)
    print(mg.explain(loss))
    loss.backward()
    print(mg.draw(loss))
    optimizer.step()
model[1].weight.show()
print(model, optimizer, run, *run.findings, profile, mg.summary(model, x), model[1].weight)
print(mg.playground(lambda a: a.tanh(), a=1.0), mg.compare(run, run))

path = sys.argv[1] + "/\\u8bad\\u7ec3 \\u00e9.json"
run.save(path)
sys.exit(cli.main(["replay", path, "--no-browser", "-o", path + ".html"]))
"""


def test_everything_prints_where_the_encoding_is_windows_1252(tmp_path):
    needs.module("pygraphviz")
    strict = ["-X", "warn_default_encoding", "-W", "always::EncodingWarning"]
    done = subprocess.run(
        [sys.executable, *strict, "-c", PRINT_EVERYTHING, tmp_path],
        env=os.environ | {"PYTHONIOENCODING": "cp1252"},
        cwd=ROOT,
        capture_output=True,
        encoding="cp1252",
    )
    assert done.returncode == 0, done.stderr
    assert "\\u8bad\\u7ec3 é.json.html" in done.stdout
    unnamed = [line for line in done.stderr.splitlines() if "EncodingWarning" in line]
    assert [line for line in unnamed if "site-packages" not in line and str(ROOT) in line] == []


def lock(monkeypatch, times):
    """As Windows does while another program has the file open."""
    replace, refusals = os.replace, iter(range(times))

    def replace_unless_open(source, target):
        if next(refusals, None) is not None:
            raise PermissionError(13, "Access is denied", str(source))
        replace(source, target)

    monkeypatch.setattr(os, "replace", replace_unless_open)
    monkeypatch.setattr(files, "PAUSES", (0, 0, 0))


def test_saving_outlasts_a_brief_lock(tmp_path, monkeypatch):
    lock(monkeypatch, times=2)
    files.write_atomically(tmp_path / "marks.csv", b"new")
    assert (tmp_path / "marks.csv").read_bytes() == b"new"


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, monkeypatch):
    (tmp_path / "marks.csv").write_bytes(b"old")
    lock(monkeypatch, times=100)
    with pytest.raises(PermissionError, match=r"marks\.csv: .* open in another program"):
        files.write_atomically(tmp_path / "marks.csv", b"new")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]


@pytest.mark.parametrize(
    ("system", "machine", "is_required"),
    [("win32", "ARM64", False), ("win32", "AMD64", True), ("darwin", "arm64", True)],
)
def test_pygraphviz_is_required_only_where_it_has_a_wheel(system, machine, is_required):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    (line,) = (line for line in project["dependencies"] if line.startswith("pygraphviz"))
    marker = needs.module("packaging.requirements").Requirement(line).marker
    assert marker.evaluate({"sys_platform": system, "platform_machine": machine}) == is_required
