import hashlib

import pytest

import minigrad as mg
from minigrad.cli import main
from minigrad.datasets import folders
from minigrad.models import hub
from tests.support import needs

huggingface_hub = needs.module("huggingface_hub")


@pytest.fixture(autouse=True)
def published(monkeypatch, tmp_path):
    """A folder in the hub's place, which has a small tokenizer as "gpt2"."""
    folder = tmp_path / "hub"
    mg.models.Tokenizer.train("abab", 258).save_pretrained(folder)
    files = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}

    def download(repository, file, revision):
        assert (repository, revision) == ("owner/gpt2", "pinned")
        if not (folder / file).exists():
            raise ConnectionError("no network")
        return folder / file

    monkeypatch.setitem(hub.RELEASES, "gpt2", hub.Release("owner/gpt2", "pinned", files))
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setattr(folders, "cache_folder", lambda: tmp_path / "cache")
    monkeypatch.setenv("MINIGRAD_DATA", str(tmp_path / "class"))
    return folder


def test_with_no_network_the_error_says_what_to_put_where(published, tmp_path):
    moved = published.rename(tmp_path / "elsewhere")
    with pytest.raises(mg.datasets.DownloadError, match="no network") as caught:
        mg.models.Tokenizer.from_pretrained("gpt2")
    place = tmp_path / "class" / "models" / "gpt2"
    assert f"put them in {place}:" in str(caught.value)
    assert "huggingface.co/owner/gpt2/resolve/pinned/merges.txt" in str(caught.value)
    place.parent.mkdir(parents=True)
    moved.rename(place)
    assert len(mg.models.Tokenizer.from_pretrained("gpt2")) == 258


def test_a_class_folder_is_filled_verified_and_read_with_no_network(published, tmp_path, capsys):
    assert main(["data", "--only", "gpt2", "--check"]) == 1
    assert main(["data", "--only", "gpt2"]) == 0
    published.rename(tmp_path / "elsewhere")
    assert mg.models.Tokenizer.from_pretrained("owner/gpt2").encode("abab") == [257]
    (tmp_path / "class" / "models" / "gpt2" / "merges.txt").write_text("mine")
    assert main(["data", "--only", "gpt2"]) == 1
    assert "merges.txt is not the published file" in capsys.readouterr().err


def test_a_damaged_download_is_not_shared(published, tmp_path):
    (published / "vocab.json").write_text("<html>")
    assert main(["data", "--only", "gpt2"]) == 1
    assert not list((tmp_path / "class").rglob("vocab.json"))


@pytest.mark.parametrize("name", ["gtp2", "./missing", "a/b/c"])
def test_a_name_that_is_neither_folder_nor_repository_is_refused(name):
    with pytest.raises(FileNotFoundError, match=r"Name a folder that holds config\.json"):
        mg.models.GPT2.from_pretrained(name)
