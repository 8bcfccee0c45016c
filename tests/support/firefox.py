"""Drive the system's Firefox over WebDriver BiDi. Playwright needs a build of its own."""

import base64
import itertools
import json
import subprocess
import time

import websocket

from tests.support.browser import PATIENCE

PREFERENCES = {"network.proxy.type": 0, "network.dns.disabled": True}  # it needs only loopback

# Selectors that look inside each view's shadow root.
FIND = """const findAll = (selector) => [...document.querySelectorAll(".mg-host")]
  .flatMap((host) => [...host.shadowRoot.querySelectorAll(selector)]);"""


class Firefox:
    """One tab of a headless Firefox that keeps its profile in `folder`."""

    def __init__(self, executable, folder, width=1100, height=2400):
        lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});" for k, v in PREFERENCES.items())
        (folder / "user.js").write_text("\n".join(lines))
        command = [executable, "--headless", "--profile", folder, "--remote-debugging-port=0"]
        with (folder / "firefox.log").open("wb") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log)
        self._ids, self.errors = itertools.count(), []
        try:
            self._connect(folder / "WebDriverBiDiServer.json")
            self._call("browsingContext.setViewport", viewport={"width": width, "height": height})
        except BaseException:
            self._process.kill()
            raise

    def _connect(self, file):
        _wait_until(lambda: file.exists() and file.read_text().endswith("}"), "Firefox to start")
        address = "ws://{ws_host}:{ws_port}/session".format(**json.loads(file.read_text()))
        self._socket = websocket.create_connection(
            address, timeout=PATIENCE, suppress_origin=True, http_no_proxy=["*"]
        )
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._context = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        while (message := json.loads(self._socket.recv())).get("id") != id:
            if message["params"]["level"] == "error":
                self.errors.append(message["params"]["text"])
        assert message["type"] == "success", message
        return message["result"]

    def _call(self, method, **params):
        return self._send(method, context=self._context, **params)

    def goto(self, url):
        self._call("browsingContext.navigate", url=url, wait="complete")

    def evaluate(self, expression):
        """The value of a JavaScript expression, by way of JSON. It may use `findAll`."""
        code = f"(async () => {{ {FIND} return JSON.stringify(await ({expression}) ?? null); }})()"
        target = {"context": self._context}
        reply = self._send("script.evaluate", expression=code, target=target, awaitPromise=True)
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def wait_for(self, expression):
        _wait_until(lambda: self.evaluate(f"Boolean({expression})"), expression)

    def wait_for_text(self, selector, text):
        found = f"findAll({json.dumps(selector)})"
        self.wait_for(f"{found}.some((e) => e.textContent.includes({json.dumps(text)}))")

    def click(self, selector, text="", across=0.5):
        """With the mouse, on the first such element, at this share of its width."""
        element = f"""findAll({json.dumps(selector)})
          .find((e) => e.textContent.includes({json.dumps(text)}) && e.checkVisibility())"""
        self.wait_for(element)
        self.evaluate(f"{element}.scrollIntoView({{ block: 'nearest' }})")
        box = self.evaluate(f"{element}.getBoundingClientRect()")
        x, y = box["x"] + box["width"] * across, box["y"] + box["height"] / 2
        press = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        self._act("pointer", [{"type": "pointerMove", "x": int(x), "y": int(y)}, *press])

    def press(self, key):
        self._act("key", [{"type": kind, "value": key} for kind in ("keyDown", "keyUp")])

    def _act(self, kind, actions):
        self._call("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self._call("browsingContext.captureScreenshot")["data"]))

    def close(self):
        self._socket.close()
        self._process.terminate()
        self._process.wait(PATIENCE)
        assert not self.errors, "\n".join(self.errors)


def _wait_until(is_done, what):
    deadline = time.monotonic() + PATIENCE
    while not is_done():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.1)
