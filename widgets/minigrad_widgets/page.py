"""A view as self-contained HTML, which needs no kernel and no network.

`state` holds what the widget's traits would: the view reads it with `model.get(name)`.
"""

import base64
import hashlib
import html
import json
from collections.abc import Mapping
from typing import Any

from minigrad_widgets import bundle

__all__ = ["document", "fragment", "output", "picture"]

MODEL = """{
  offline: true,
  get: (name) => state[name],
  on() {}, off() {}, send() {},
}"""

PAGE_STYLE = """
html { color-scheme: light dark; background: light-dark(#fff, #111); }
body { max-width: 1200px; margin: 24px auto; padding: 0 16px; }
body > div > div > img { max-width: 100%; }
noscript p { font: 14px / 1.45 system-ui, sans-serif; }
"""

NO_SCRIPTS = (
    "This is only a picture, because scripts are off here. For the interactive view, press "
    "<b>Trust HTML</b> above in JupyterLab, or open the file in a browser."
)


def fragment(entry: str, state: Mapping[str, Any], png: bytes, alt: str) -> str:
    """One element that runs the view. Where scripts are not allowed it shows `png` instead."""
    # "<" is escaped so that no text of the user's can close the script.
    data = json.dumps(state, allow_nan=False, separators=(",", ":")).replace("<", "\\u003c")
    # The script finds its place by a key, since some front ends, such as VS Code, run a copy of
    # it elsewhere. It takes the key away, because an output may be on the page twice.
    key = hashlib.sha256(f"{entry}{data}".encode()).hexdigest()[:16]
    image = f'<img alt="{html.escape(alt)}" src="data:image/png;base64,{_base64(png)}">'
    return f"""<div><div>{image}</div>
<script type="application/json" data-minigrad="{key}">{data}</script>
<script>(() => {{
const root = document.currentScript?.getRootNode() ?? document;
const data = root.querySelector('script[data-minigrad="{key}"]');
if (!data) return;
data.removeAttribute("data-minigrad");
const [el, state] = [data.previousElementSibling, JSON.parse(data.textContent)];
el.replaceChildren();
{bundle.expression(entry)}.render({{ el, model: {MODEL} }});
}})();</script></div>"""


def document(entry: str, state: Mapping[str, Any], title: str, png: bytes) -> str:
    """A whole page, to be written to a file as UTF-8."""
    return f"""<!doctype html>
<html lang="en" class="mg-page">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{html.escape(title)}</title>
<style>{PAGE_STYLE}</style>
</head>
<body><noscript><p>{NO_SCRIPTS}</p></noscript>
{fragment(entry, state, png, alt=title)}</body>
</html>
"""


def output(entry: str, state: Mapping[str, Any], png: bytes, text: str) -> dict[str, str]:
    """A notebook output that survives saving, for `display(..., raw=True)` or `update_display`.

    It is interactive in a trusted notebook and in exported HTML, and a picture elsewhere.
    """
    alt = text.partition("\n")[0]
    return {"text/html": fragment(entry, state, png, alt)} | picture(png, text)


def picture(png: bytes, text: str) -> dict[str, str]:
    """The part of an output that any viewer can show."""
    return {"image/png": _base64(png), "text/plain": text}


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode("ascii")
