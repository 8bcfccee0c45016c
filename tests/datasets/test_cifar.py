import gzip

import numpy as np
import pytest

from minigrad.cli import main
from minigrad.datasets import CIFAR10, DownloadError, cifar, folders
from tests.support import needs
from tests.support.mirror import CIFAR, CIFAR_FILES, archive_of, serving

LABELS = [0, 1, 1, 2, 2, 3, 3, 4, 4, 5]


@pytest.fixture(autouse=True)
def empty_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(folders, "cache_folder", lambda: tmp_path / "cache")


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


@pytest.mark.parametrize(
    "files",
    [
        CIFAR_FILES,
        {name.partition("/")[2]: content for name, content in CIFAR_FILES.items()},
        {f"cifar-10-binary/{name}": content for name, content in CIFAR_FILES.items()},
        {"cifar-10-binary.tar.gz": CIFAR},
        {"cifar-10-binary.tar": gzip.decompress(CIFAR)},
    ],
)
def test_reads_it_as_people_have_it(files, tmp_path):
    write(tmp_path, files)
    train, test = CIFAR10(tmp_path), CIFAR10(tmp_path, train=False)
    assert (train.targets, test.targets, train.data.shape) == (LABELS, [5, 6], (10, 32, 32, 3))
    image, label = test[1]
    assert (image.size, image.getpixel((3, 7))) == ((32, 32), (6, 106, 206))
    assert test.classes[label] == "frog"


def test_downloads_once_and_a_class_can_share_it(tmp_path, monkeypatch):
    with serving(monkeypatch) as requests:
        assert CIFAR10(tmp_path / "mine", download=True).targets == LABELS
        assert CIFAR10(tmp_path / "mine", download=True).targets == LABELS
        assert main(["data", str(tmp_path / "class"), "--only", "cifar10"]) == 0
        monkeypatch.setenv("MINIGRAD_DATA", str(tmp_path / "class"))
        assert CIFAR10(tmp_path / "empty", download=True).targets == LABELS
    assert len(requests) == 2


def test_a_login_page_is_not_kept(tmp_path, monkeypatch):
    with serving(monkeypatch, ["cifar"]), pytest.raises(DownloadError, match="by hand"):
        CIFAR10(tmp_path, download=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("files", "says"),
    [
        ({"cifar-10-batches-py/test_batch": b""}, "pickled"),
        (CIFAR_FILES | {"cifar-10-batches-bin/data_batch_2.bin": bytes(3000)}, "batch_2.*whole"),
        (CIFAR_FILES | {"cifar-10-batches-bin/data_batch_2.bin": b"x" * 3073}, "0 to 9"),
        ({"test_batch.bin": bytes(3073)}, "no file .*data_batch_1"),
        ({cifar.ARCHIVE.name: CIFAR[:-5]}, "Get the file again"),
        ({cifar.ARCHIVE.name: b"<html>"}, "no whole tar"),
        ({cifar.ARCHIVE.name: archive_of({"data_batch_1": b""})}, "lacks data_batch_1.bin"),
    ],
)
def test_what_is_wrong_is_named(files, says, tmp_path, monkeypatch):
    monkeypatch.delenv("MINIGRAD_DATA", raising=False)
    write(tmp_path, files)
    with pytest.raises((ValueError, FileNotFoundError), match=says):
        CIFAR10(tmp_path)


def test_real_pictures_have_the_published_colors_and_sky_on_top():
    photos = CIFAR10(needs.full_data() / "cifar10-sample")
    np.testing.assert_allclose(photos.data.mean((0, 1, 2)) / 255, [0.491, 0.482, 0.447], atol=0.01)
    ships = photos.data[np.array(photos.targets) == photos.class_to_idx["ship"]]
    assert ships[:, :8].mean() > ships[:, -8:].mean() + 30
