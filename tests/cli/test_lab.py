import json
import os
import subprocess
import sys
import sysconfig
import time
import urllib.error
import urllib.request

import pytest

from minigrad.cli import lab, main
from tests.support import needs


@pytest.fixture
def started(monkeypatch, tmp_path):
    """What JupyterLab would have been started with."""
    needs.module("jupyterlab")
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(lab, "start_jupyterlab", lambda *arguments: calls.append(arguments))
    return calls


@pytest.mark.parametrize(
    ("words", "folder", "options"),
    [
        ([], "minigrad-lab", []),
        (["my notes"], "my notes", []),
        (["--port", "9000"], "minigrad-lab", ["--port", "9000"]),
        (["work", "--no-browser", "--port", "9000"], "work", ["--no-browser", "--port", "9000"]),
    ],
)
def test_options_go_to_jupyterlab(started, tmp_path, words, folder, options):
    assert main(["lab", *words]) == 0
    assert started == [(tmp_path.resolve() / folder, options)]
    assert (tmp_path / folder / lab.TOUR).is_file()


def test_help_starts_nothing(started, capsys):
    assert main(["lab", "--help"]) == 0
    assert "never overwritten" in " ".join(capsys.readouterr().out.split())
    assert started == []


def test_a_file_for_a_folder_is_a_one_line_error(started, tmp_path, capsys):
    (tmp_path / "a.ipynb").write_text("my work")
    assert main(["lab", "a.ipynb"]) == 1
    assert capsys.readouterr().err.endswith("is a file. Name the folder for your notebooks.\n")


def test_says_how_to_install_jupyterlab(monkeypatch, tmp_path, capsys):
    monkeypatch.setitem(sys.modules, "jupyterlab", None)
    assert main(["lab", str(tmp_path)]) == 1
    assert "-m pip install jupyterlab" in capsys.readouterr().err


def test_cells_find_the_scripts_where_they_are_not_beside_python(monkeypatch, tmp_path):
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path / name))
    monkeypatch.setenv("PATH", "others")
    monkeypatch.setenv("JUPYTER_PATH", "")
    lab.use_this_python(tmp_path)
    folders = [str(tmp_path / "scripts"), os.path.dirname(sys.executable), "others"]
    assert os.environ["PATH"].split(os.pathsep) == folders


def test_opens_the_tour_with_this_python_although_another_kernel_is_registered(tmp_path):
    needs.module("jupyterlab")
    other = tmp_path / "data" / "kernels" / "python3"
    other.mkdir(parents=True)
    (other / "kernel.json").write_text('{"argv": ["another-python"], "display_name": "Other"}')
    environment = os.environ | {
        "JUPYTER_PATH": str(tmp_path / "data"),
        "JUPYTER_CONFIG_DIR": str(tmp_path / "config"),
        "JUPYTER_DATA_DIR": str(tmp_path / "data"),
        "JUPYTER_RUNTIME_DIR": str(tmp_path / "runtime"),
    }
    command = [sys.executable, "-m", "minigrad", "lab", str(tmp_path / "work"), "--no-browser"]
    command += ["--ip", "127.0.0.1", "--port", "0", "--LabApp.extension_manager=readonly"]
    with subprocess.Popen(command, env=environment) as process:
        try:
            get = client_of(process, tmp_path / "runtime")
            assert f"/lab/tree/{lab.TOUR}" in get("")[0]
            assert json.loads(get(f"api/contents/{lab.TOUR}")[1])["type"] == "notebook"
            kernel = json.loads(get("api/kernelspecs")[1])["kernelspecs"]["python3"]
            assert kernel["spec"]["argv"][0] == sys.executable
        finally:
            process.kill()  # a server that is still starting can miss a request to stop


def client_of(process, runtime):
    deadline = time.monotonic() + 90
    while not any(file.read_text().endswith("}") for file in runtime.glob("jpserver-*.json")):
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.1)
    server = json.loads(next(runtime.glob("jpserver-*.json")).read_text())
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.addheaders = [("Authorization", f"token {server['token']}")]

    def get(path):
        with opener.open(server["url"] + path, timeout=60) as response:
            return response.url, response.read()

    while True:  # the file is written before the port is open
        try:
            get("api")
            return get
        except urllib.error.URLError:
            assert process.poll() is None
            assert time.monotonic() < deadline
            time.sleep(0.1)
