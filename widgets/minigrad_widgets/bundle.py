"""Join a view's ES modules and style sheets into one script.

A notebook widget and an offline page each take a single script, but a view reads better as
several files. Each module becomes a function call that returns its exports. Only these forms
are understood, each at the start of a line:

    import { a, b } from "./other.js";
    export function a() {}        (or `const`, `class`, `async function`)
    export default { render };    (the entry module)

A module's style sheet is the `.css` file of the same name beside it.
"""

import json
import posixpath
import re
from functools import cache
from pathlib import Path

__all__ = ["esm", "expression"]

FOLDER = Path(__file__).parent
THEME = "common/theme.js"

IMPORT = re.compile(r'^import (\{[^}]*\}) from "(\.[^"]+)";', re.MULTILINE)
EXPORT = re.compile(r"^export ((?:async )?(?:function|const|class) (\w+))", re.MULTILINE)
DEFAULT = re.compile(r"^export default ", re.MULTILINE)
LEFT_OVER = re.compile(r"^(?:import|export)\b.*", re.MULTILINE)
COMMENT = re.compile(r"^\s*(?://[^\n]*|/\*.*?\*/ *)$", re.MULTILINE | re.DOTALL)


def esm(entry: str, initializer: str | None = None) -> str:
    """The `_esm` of an anywidget that shows the view in `entry`, such as "graph/draw.js".

    `initializer` is a module whose default export has the widget's `initialize`.
    """
    if initializer is None:
        return f"export default {expression(entry)};"
    modules: dict[str, str] = {}
    _add(initializer, modules)
    more = _joined(modules, f'modules["{initializer}"].view')
    return f"export default {{ ...{expression(entry)}, ...{more} }};"


@cache
def expression(entry: str) -> str:
    """A JavaScript expression for the themed view: an object with `render({model, el})`."""
    modules: dict[str, str] = {}
    _add(THEME, modules)
    _add(entry, modules)
    sheets = [(FOLDER / name).with_suffix(".css") for name in modules]
    css = "\n".join(sheet.read_text(encoding="utf-8") for sheet in sheets if sheet.exists())
    view = f'modules["{THEME}"].themed(modules["{entry}"].view, {json.dumps(_compact(css))})'
    return _joined(modules, view)


def _joined(modules: dict[str, str], result: str) -> str:
    body = _compact("\n".join(modules.values()))
    return f'(() => {{\n"use strict";\nconst modules = {{}};\n{body}\nreturn {result};\n}})()'


def _add(name: str, modules: dict[str, str]) -> None:
    """Add a module, after the modules that it imports."""
    if name in modules:
        return

    def link(match: re.Match[str]) -> str:
        other = posixpath.normpath(posixpath.join(posixpath.dirname(name), match[2]))
        _add(other, modules)
        return f'const {match[1].replace(" as ", ": ")} = modules["{other}"];'

    source = IMPORT.sub(link, (FOLDER / name).read_text(encoding="utf-8"))
    exports = [match[2] for match in EXPORT.finditer(source)]
    source, has_default = DEFAULT.subn("const defaultExport = ", EXPORT.sub(r"\1", source))
    if has_default:
        exports.append("view: defaultExport")
    if line := LEFT_OVER.search(source):
        raise ValueError(f"{name}: cannot bundle `{line[0]}`. See {__name__} for the known forms.")
    modules[name] = (
        f'modules["{name}"] = (() => {{\n{source}\nreturn {{ {", ".join(exports)} }};\n}})();'
    )


def _compact(source: str) -> str:
    """Drop comment lines and indentation, because every notebook output carries a copy."""
    lines = (line.strip() for line in COMMENT.sub("", source).splitlines())
    return "\n".join(line for line in lines if line)
