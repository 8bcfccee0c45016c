"""Drive real JupyterLab, and offline pages, in Chromium."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

PATIENCE = 60  # seconds; only a failing test waits this long

KERNEL_IS_READY = """() => {
  const kernel = window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel;
  return kernel?.connectionStatus === "connected" && kernel.status === "idle"
    && !document.querySelector("#jupyterlab-splash");
}"""

SETTINGS = {
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
    # Every cell is rendered, in view or not.
    "notebook-extension/tracker": {"windowingMode": "none"},
}

# nbgrader is installed for a test of its own, and would slow down every start and every page.
NBGRADER = ["formgrader", "validate_assignment", "assignment_list", "course_list"]
NOT_SERVED = [*(f"nbgrader.server_extensions.{name}" for name in NBGRADER), "notebook"]
UNUSED_EXTENSIONS = {
    "jupyter_server_config.json": {
        "ServerApp": {"jpserver_extensions": dict.fromkeys(NOT_SERVED, False)}
    },
    "labconfig/page_config.json": {
        "disabledExtensions": {"@jupyter/nbgrader": True, "@jupyter-notebook/lab-extension": True}
    },
}

# ipywidgets logs this for any widget that is closed while a busy page is still attaching it.
IPYWIDGETS_RACE = "TypeError: Cannot read properties of null (reading 'processLuminoMessage')"


class Tab:
    """A browser tab that remembers its errors. `page` is Playwright's."""

    def __init__(self, browser, width=1100, height=1600, **options):
        self.context = browser.new_context(viewport={"width": width, "height": height}, **options)
        self.page = self.context.new_page()
        self.page.set_default_timeout(PATIENCE * 1000)
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error.stack or str(error)))
        self.page.on("console", self._note_error)

    def _note_error(self, message):
        if message.type == "error":
            self.errors.append(f"{message.text} ({message.location['url']})")

    def view(self, index=0):
        """The root element of the page's n-th minigrad view, once it is there."""
        root = self.page.locator(".mg").nth(index)
        root.wait_for()
        return root

    def screenshot(self, path, of=None):
        (of or self.page).screenshot(path=path)

    def close(self):
        errors = [error for error in self.errors if not error.startswith(IPYWIDGETS_RACE)]
        self.context.close()
        assert not errors, "\n".join(errors)


class OfflinePage(Tab):
    """An HTML file with no network. Asking for any other resource counts as an error."""

    def __init__(self, browser, path, dark=False, **options):
        super().__init__(browser, offline=True, color_scheme="dark" if dark else "light", **options)
        self.url = Path(path).resolve().as_uri()
        self.page.on("request", self._note_request)
        self.page.goto(self.url)

    def _note_request(self, request):
        if request.url != self.url and not request.url.startswith(("data:", "blob:")):
            self.errors.append(f"asked for {request.url}")


class Notebook(Tab):
    """A notebook that is open in JupyterLab, with a kernel of its own."""

    def __init__(self, browser, lab, path, **options):
        super().__init__(browser, **options)
        self.lab, self.path, self.dark = lab, path, False
        self.open()

    def open(self):
        workspace = secrets.token_hex(4)
        address = f"{self.lab.url}lab/workspaces/{workspace}/tree/{self.path.name}"
        self.page.goto(f"{address}?token={self.lab.token}")
        self.page.wait_for_function(KERNEL_IS_READY)
        self.page.evaluate("jupyterapp.shell.collapseLeft()")

    def command(self, name, **arguments):
        """Run a JupyterLab command to its end."""
        script = "async ([name, args]) => { await jupyterapp.commands.execute(name, args); }"
        self.page.evaluate(script, [name, arguments])

    def run_all(self, wait=True):
        """Run every cell. With `wait=False`, return while they are still running."""
        script = 'window.running = jupyterapp.commands.execute("notebook:run-all-cells"); 0'
        self.page.evaluate(script)
        if wait:
            self.wait_until_done()
        return self

    def wait_until_done(self):
        """Wait for `run_all`. A traceback or a red box in any output fails the test."""
        self.page.evaluate("async () => { await window.running; }")
        red = self.page.locator('.jp-OutputArea [data-mime-type="application/vnd.jupyter.stderr"]')
        assert not red.count(), "\n".join(red.all_inner_texts())

    def is_busy(self):
        kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
        return self.page.evaluate(f"{kernel}.status") == "busy"

    def output(self, cell):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(cell).locator(".jp-OutputArea").first

    def evaluate(self, expression):
        """The value of a Python expression in the kernel, by way of JSON."""
        script = """async (expression) => {
          const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
          const request = { code: "", silent: true, user_expressions: { it: expression } };
          return (await kernel.requestExecute(request).done).content.user_expressions.it;
        }"""
        as_hex = f"__import__('json').dumps({expression}).encode().hex()"
        reply = self.page.evaluate(script, as_hex)
        assert reply["status"] == "ok", reply
        return json.loads(bytes.fromhex(reply["data"]["text/plain"].strip("'")))

    def set_theme(self, dark):
        self.dark = dark
        self.command("apputils:change-theme", theme=f"JupyterLab {'Dark' if dark else 'Light'}")
        themed = f'body[data-jp-theme-light="{str(not dark).lower()}"]'
        self.page.wait_for_selector(themed, state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def save(self):
        """Save the notebook, and return the file's contents."""
        self.page.evaluate("jupyterapp.shell.currentWidget.context.save()")
        return json.loads(self.path.read_text(encoding="utf-8"))

    def reopen(self):
        """Save, end the kernel, and open the file again as on another day."""
        self.save()
        self._leave()
        self.open()

    def reload(self):
        """Load the page anew, with the same kernel, which may be busy. What is unsaved is lost."""
        errors = list(self.errors)
        self.page.once("dialog", lambda dialog: dialog.accept())
        self.page.reload(wait_until="commit")
        self.errors[:] = errors  # requests that were cut short by leaving are no fault
        self.page.wait_for_selector(".jp-Notebook .jp-Cell")

    def _leave(self):
        errors = list(self.errors)
        self.page.goto("about:blank")
        self.errors[:] = errors  # requests that were cut short by leaving are no fault
        self.lab.end_sessions(self.path.name)

    def close(self):
        if self.dark:  # the theme is a setting of the server, which the next test shares
            self.set_theme(dark=False)
        self._leave()
        super().close()


def _is_listening(server):
    """Jupyter writes its runtime file a moment before it opens its port."""
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server["port"])) == 0


class Lab:
    """A JupyterLab server on loopback that keeps all of its files under `folder`."""

    def __init__(self, folder):
        self.root = folder / "notebooks"
        self.root.mkdir()
        self.token = secrets.token_hex(16)
        for name, settings in SETTINGS.items():
            file = folder / "settings" / "@jupyterlab" / f"{name}.jupyterlab-settings"
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(settings))
        for name, settings in UNUSED_EXTENSIONS.items():
            file = folder / "config" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(json.dumps(settings))
        folders = {
            "JUPYTER_CONFIG_DIR": "config",
            "JUPYTER_DATA_DIR": "data",
            "JUPYTER_RUNTIME_DIR": "runtime",
            "JUPYTERLAB_SETTINGS_DIR": "settings",
            "JUPYTERLAB_WORKSPACES_DIR": "workspaces",
            "IPYTHONDIR": "ipython",
        }
        folders["JUPYTER_CONFIG_PATH"] = "config"  # first in line, before the environment's
        environment = os.environ | {name: str(folder / sub) for name, sub in folders.items()}
        command = [
            *self.program(),
            "--no-browser",
            "--ip=127.0.0.1",
            f"--port={20000 + secrets.randbelow(10000)}",
            f"--IdentityProvider.token={self.token}",
            "--LabApp.expose_app_in_browser=True",
            "--LabApp.news_url=None",
            "--LabApp.extension_manager=readonly",
            "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        ]
        self.log = folder / "lab.log"
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        self.url = self._wait_for_address(folder / "runtime")

    def program(self):
        serve_root = f"--ServerApp.root_dir={self.root}"
        return [sys.executable, "-m", "jupyterlab", "--allow-root", serve_root]

    def _wait_for_address(self, runtime):
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline and self.process.poll() is None:
            for file in runtime.glob("jpserver-*.json"):
                if (text := file.read_text()).endswith("}") and _is_listening(json.loads(text)):
                    return json.loads(text)["url"]
            time.sleep(0.1)
        self.close()
        raise RuntimeError(f"JupyterLab did not start:\n{self.log.read_text()}")

    def write(self, *cells):
        """A new notebook file, from the sources of its cells or as a copy of one `Path`."""
        path = self.root / f"test-{secrets.token_hex(4)}.ipynb"
        if isinstance(cells[0], Path):
            path.write_bytes(cells[0].read_bytes())
            return path
        blank = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
        notebook = {
            "cells": [blank | {"id": f"c{i}", "source": s.strip()} for i, s in enumerate(cells)],
            "metadata": {"kernelspec": {"name": "python3", "display_name": "Python 3"}},
            "nbformat": 4,
            "nbformat_minor": 5,
        }
        path.write_text(json.dumps(notebook), encoding="utf-8")
        return path

    def end_sessions(self, name):
        for session in json.loads(self.request("GET", "api/sessions")):
            if session["path"] == name:
                self.request("DELETE", f"api/sessions/{session['id']}")

    def request(self, method, path):
        headers = {"Authorization": f"token {self.token}"}
        request = urllib.request.Request(self.url + path, headers=headers, method=method)
        no_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with no_proxy.open(request, timeout=PATIENCE) as response:
            return response.read()

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(timeout=20)
        except subprocess.TimeoutExpired:
            self.process.kill()
