"""Find a model's files: in a folder, among the data, or on the Hugging Face hub."""

import json
import os
from pathlib import Path
from typing import Any, NamedTuple

from minigrad import datasets
from minigrad.datasets.folders import data_folders

Source = str | os.PathLike[str]


class Release(NamedTuple):
    """One revision of a repository on the hub, and the SHA-256 of each file that we read."""

    repository: str
    revision: str
    files: dict[str, str]


_TOKENIZER = {
    "vocab.json": "196139668be63f3b5d6574427317ae82f612a97c5d1cdaf36ed2256dbf636783",
    "merges.txt": "1ce1664773c50f3e0cc8842619a93edc4624525b728b188a9e0be33b7726adc5",
}
# By the name of their folder in `models/`, among the data
RELEASES = {
    "resnet18": Release(
        "timm/resnet18.tv_in1k",
        "bbd144b3e5565108aad885f145491d11bc6ce807",
        {"model.safetensors": "694f673df6520a3158624e8a89af086f59923ee4cd7436fe5bc3bc71d295ad81"},
    ),
    "imagenet-classes": Release(
        "microsoft/resnet-50",
        "34c2154c194f829b11125337b98c8f5f9965ff19",
        {"config.json": "a1be0f56d516d0b55f9844ce0fbfe5fb359195cba6c6c102d41ae6c202c84d5e"},
    ),
    "distilgpt2": Release(
        "distilbert/distilgpt2",
        "2290a62682d06624634c1f46a6ad5be0f47f38aa",
        {
            **_TOKENIZER,
            "config.json": "4ec5947c1d59fee6212cdf3b0ec1a53eac02092554c5ff0a733488cbd2c64f3a",
            "model.safetensors": "e1ff18884359fe8beb795a5f414feb85a6ce3d929ad019c0d958c039d2b94a1b",
        },
    ),
    "gpt2": Release(
        "openai-community/gpt2",
        "607a30d783dfa663caf39e06633721c8d4cfcd7e",
        {
            **_TOKENIZER,
            "config.json": "0daed7749b4f02b8f76240d5444551d7b08712dab4d0adb8239c56ba823bb7b4",
            "model.safetensors": "248dfc3911869ec493c76e65bf2fcf7f615828b0254c12b473182f0f81d3a707",
        },
    ),
}


def find(source: Source, file: str, progress: bool = True) -> Path:
    """The path of one file of a model, which is downloaded if this machine lacks it."""
    folder = Path(source).expanduser()
    if (folder / file).is_file():
        return folder / file
    for name, release in RELEASES.items():
        if source in (name, release.repository):
            places = [each / "models" / name / file for each in data_folders()]
            found = next(filter(Path.is_file, places), None)
            return found or download(release, file, places[0].parent, progress)
    owner, _, name = str(source).partition("/")
    is_repository = isinstance(source, str) and owner[:1].isalnum() and name and "/" not in name
    if folder.exists() or not is_repository:
        raise FileNotFoundError(
            f"there is no file {folder.absolute() / file}. Name a folder that holds {file}, or a "
            "model on the Hugging Face hub, such as 'distilgpt2' or 'owner/name'."
        )
    return download(Release(str(source), "main", {file: ""}), file, folder.absolute(), progress)


def download(release: Release, file: str, by_hand: Path, progress: bool = True) -> Path:
    """Fetch a file into the hub's own cache. If that fails, say to put it in `by_hand`."""
    import huggingface_hub
    from huggingface_hub.utils.tqdm import (
        are_progress_bars_disabled,
        disable_progress_bars,
        enable_progress_bars,
    )

    repository, revision, files = release
    has_to_hide = not progress and not are_progress_bars_disabled()
    try:
        if has_to_hide:
            disable_progress_bars()
        return Path(huggingface_hub.hf_hub_download(repository, file, revision=revision))
    except Exception as error:  # The kind depends on the HTTP library of the hub's version.
        reason = str(error).strip().partition("\n")[0]
        addresses = "".join(
            f"\n  https://huggingface.co/{repository}/resolve/{revision}/{name}" for name in files
        )
        raise datasets.DownloadError(
            f"cannot download {file} of {repository}: {reason}\n"
            f"With no network here, fetch these elsewhere, and put them in {by_hand}:{addresses}"
        ) from None
    finally:
        if has_to_hide:
            enable_progress_bars()


def read_text(source: Source, file: str) -> str:
    return datasets.read_text(find(source, file))


def read_json(source: Source, file: str) -> dict[str, Any]:
    text = read_text(source, file)
    try:
        if not isinstance(content := json.loads(text), dict):
            raise ValueError("it is not a JSON object")
    except (ValueError, RecursionError) as error:
        raise ValueError(f"cannot read {file} of {source}: {error}. Copy it again.") from None
    return content
