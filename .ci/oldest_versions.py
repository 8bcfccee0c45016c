"""Print pip requirements for the oldest versions that minigrad supports."""

import sys
import tomllib
from pathlib import Path

KERNEL = ["ipykernel==6.17.*", "ipython==7.34.*"]  # as old as Colab's

pyproject = Path(__file__).parents[1] / "pyproject.toml"
project = tomllib.loads(pyproject.read_text(encoding="utf-8"))["project"]

if project["requires-python"] != (this_python := ">={}.{}".format(*sys.version_info)):
    sys.exit(f"Run this on the oldest Python of {project['requires-python']}, not {this_python}.")
floors = {}
for requirement in project["dependencies"] + project["optional-dependencies"]["lab"]:
    versions, semicolon, marker = requirement.partition(";")
    name, _, floor = versions.partition(">=")
    if not floor:
        sys.exit(f"pyproject.toml gives {name} no oldest version.")
    floors[name] = f"{name}=={floor}{semicolon}{marker}"  # the extra may raise a floor
print(*floors.values(), *KERNEL, sep="\n")
