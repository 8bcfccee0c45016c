"""Skip a test, with a reason, when something that it needs is not installed.

CI installs everything and sets MINIGRAD_REQUIRE_ALL, which turns each such skip into a failure.
"""

import importlib
import os
import shutil
from pathlib import Path

import pytest


def missing(reason):
    if os.environ.get("MINIGRAD_REQUIRE_ALL"):
        pytest.fail(f"{reason}, and MINIGRAD_REQUIRE_ALL is set", pytrace=False)
    pytest.skip(reason, allow_module_level=True)


def module(name):
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError:
        missing(f"{name} is not installed")


def program(*names):
    """The path of a program that goes by any of these names."""
    found = next(filter(None, map(shutil.which, names)), None)
    return found or missing(f"{names[0]} is not on PATH")


def chromium():
    return program("chromium", "chromium-browser", "google-chrome")


def full_data():
    folder = os.environ.get("MINIGRAD_DATA")
    if not folder or not (Path(folder) / "mnist").is_dir():
        missing("MINIGRAD_DATA does not name a folder with the full MNIST in mnist/")
    return Path(folder)


def weights(*names):
    """Pretrained models, by their names in `hub.RELEASES`. Only CI downloads them for a test."""
    from minigrad.models.hub import RELEASES

    cached = module("huggingface_hub").try_to_load_from_cache
    for name in () if os.environ.get("MINIGRAD_REQUIRE_ALL") else names:
        repository, revision, files = RELEASES[name]
        if not all(isinstance(cached(repository, f, revision=revision), str) for f in files):
            missing(f"{name} is not downloaded. Run: minigrad data --models")
