"""A namespace lists each public name once, as `from minigrad.nn.linear import Linear as Linear`.

Editors and type checkers read that form as a re-export. `set_all` tells Python the same.
"""

import re
from types import ModuleType
from typing import Any


def set_all(namespace: dict[str, Any], *others: str) -> None:
    """Set `__all__` in a module's `globals()`: all but its modules and `_names`, plus `others`."""
    names = [name for name, thing in namespace.items() if not isinstance(thing, ModuleType)]
    public = [*(name for name in names if not name.startswith("_")), *others]
    # The API reference keeps this order, in which int8 comes before int16.
    namespace["__all__"] = sorted(public, key=lambda x: re.sub(r"\d+", lambda n: n[0].zfill(2), x))
