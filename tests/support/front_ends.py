"""Jupyter Notebook 7, VS Code's notebook renderer, and a stand-in for Colab's output frames."""

import json
import os
import queue
import re
import sys
import time
from contextlib import suppress
from pathlib import Path

from tests.support import needs
from tests.support.browser import KERNEL_IS_READY, PATIENCE, Lab, Notebook, Tab

psutil = needs.module("psutil")

WIDGET = "application/vnd.jupyter.widget-view+json"


class Notebook7Server(Lab):
    def program(self):
        return [
            *(sys.executable, "-m", "notebook", "--allow-root"),
            f"--ServerApp.root_dir={self.root}",
            "--ServerApp.jpserver_extensions=notebook=True",
            "--JupyterNotebookApp.expose_app_in_browser=True",
        ]


class Notebook7(Notebook):
    def open(self):
        self.page.goto(f"{self.lab.url}notebooks/{self.path.name}?token={self.lab.token}")
        self.page.wait_for_function(KERNEL_IS_READY)


class VSCode(Tab):
    """A saved notebook in code-server, which is VS Code served to a browser. It has no kernel."""

    def __init__(self, browser, executable, path, theme="Light Modern", **options):
        super().__init__(browser, **options)
        data = path.parent / "code-server"
        (data / "User").mkdir(parents=True, exist_ok=True)
        settings = {
            "workbench.colorTheme": theme,
            "workbench.startupEditor": "none",
            "remote.autoForwardPorts": False,
            "workbench.secondarySideBar.defaultVisibility": "hidden",
            "chat.disableAIFeatures": True,
        }
        (data / "User" / "settings.json").write_text(json.dumps(settings))
        command = [
            *(executable, "--auth=none", "--bind-addr=127.0.0.1:0"),
            *("--disable-telemetry", "--disable-update-check", "--disable-workspace-trust"),
            f"--config={data / 'config.yaml'}",
            f"--user-data-dir={data}",
            f"--extensions-dir={data / 'extensions'}",
        ]
        log = data / "server.log"
        environment = os.environ | {
            "PATH": f"{Path(executable).parent}{os.pathsep}{os.environ['PATH']}",  # its own Node.js
            "EXTENSIONS_GALLERY": "{}",  # so that it asks no other host
            "XDG_DATA_HOME": str(data),
        }
        with log.open("wb") as file:
            self._process = psutil.Popen(command, env=environment, stdout=file, stderr=file)
        deadline = time.monotonic() + PATIENCE
        while not (address := re.search(r"listening on (http://\S+)", log.read_text())):
            if time.monotonic() > deadline or self._process.poll() is not None:
                self.close()
                raise RuntimeError(f"code-server did not start:\n{log.read_text()}")
            time.sleep(0.1)
        self._address, self._name = f"{address[1]}?folder={path.parent.as_posix()}", path.name

    def open(self):
        self.page.goto(self._address)
        file = self.page.get_by_role("treeitem", name=self._name)
        file.locator(".json-lang-file-icon").wait_for()  # until then it would open as plain text
        file.click()

    def view_with(self, selector):
        """The view that has such an element. Outputs are not in the order of their cells."""
        outputs = self.page.frame_locator("iframe.webview").frame_locator("#active-frame")
        root = outputs.locator(f".mg:has({selector})")
        root.wait_for()
        return root

    def close(self):
        """VS Code logs errors of its own when it has no network, so these are not counted."""
        self.context.close()
        with suppress(psutil.NoSuchProcess):
            for process in [self._process, *self._process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    process.kill()
        self._process.wait(PATIENCE)


# What an output's frame has of a widget: its traits, its messages, and nothing of other frames.
WIDGET_FRAME = """<body><script type="module">
const traits = %s, listeners = new Set();
const model = {
  get: (name) => traits[name],
  on: (name, call) => name === "msg:custom" && listeners.add(call),
  off: (name, call) => listeners.delete(call),
  send: (content) => parent.postMessage({ id: "%s", content }, "*"),
};
addEventListener("message", ({ data }) => listeners.forEach((call) => call(data)));
const url = URL.createObjectURL(new Blob([traits._esm], { type: "text/javascript" }));
const widget = (await import(url)).default;
await widget.initialize?.({ model });
widget.render({ model, el: document.body });
</script>"""


class Frames(Tab):
    """As in Colab, each output of a real kernel gets a frame that can see no other.

    A widget lives only in the frame that displays it. Messages pass while `wait_for` waits.
    """

    def __init__(self, browser, client, **options):
        super().__init__(browser, **options)
        self._client, self._traits = client, {}
        self.page.evaluate("window.sent = []; onmessage = (event) => sent.push(event.data); 0")

    def view(self, index=0):
        return self.page.frame_locator("iframe").nth(index).locator(".mg")

    def wait_for(self, index, selector, text):
        deadline = time.monotonic() + PATIENCE
        while not (
            self.page.locator("iframe").count() > index
            and self.view(index).locator(selector, has_text=text).count()
        ):
            assert time.monotonic() < deadline, f"no {selector} says {text!r}. {self.errors}"
            self._pass_messages()

    def _pass_messages(self):
        for sent in self.page.evaluate("sent.splice(0)"):
            body = {"comm_id": sent["id"], "data": {"method": "custom", "content": sent["content"]}}
            self._client.shell_channel.send(self._client.session.msg("comm_msg", body))
        try:
            while True:
                message = self._client.get_iopub_msg(timeout=0.05)
                self._take(message["msg_type"], message["content"])
        except queue.Empty:
            pass

    def _take(self, kind, content):
        assert kind != "error", "\n".join(content["traceback"])
        data = content.get("data", {})
        if kind == "comm_open" or data.get("method") == "update":
            self._traits.setdefault(content["comm_id"], {}).update(data["state"])
        elif data.get("method") == "custom":
            script = """([id, content]) => document.querySelector(`[data-widget="${id}"]`)
              ?.contentWindow.postMessage(content, "*")"""
            self.page.evaluate(script, [content["comm_id"], data["content"]])
        elif kind in ("execute_result", "display_data", "update_display_data"):
            assert WIDGET not in data or "colab" in content["metadata"][WIDGET], (
                "it names no manager"
            )
            self._show(data, content.get("transient", {}).get("display_id"))

    def _show(self, data, display_id):
        widget = data.get(WIDGET, {}).get("model_id")
        traits = json.dumps(self._traits.get(widget)).replace("<", "\\u003c")
        script = """([srcdoc, id, widget]) => {
          const frame = Object.assign(document.createElement("iframe"), { srcdoc, id });
          Object.assign(frame, { sandbox: "allow-scripts", width: 1000, height: 700 });
          frame.dataset.widget = widget;
          const old = id && document.getElementById(id);
          if (old) old.replaceWith(frame);
          else document.body.append(frame);
        }"""
        html = WIDGET_FRAME % (traits, widget) if widget else data["text/html"]
        self.page.evaluate(script, [html, display_id or "", widget])
