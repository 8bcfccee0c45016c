"""Files cut short or changed at random give a result, or an error that names the file."""

import gzip
import io
import random
import traceback

import numpy as np
import pytest

from minigrad.datasets import photos, read_csv, read_idx, read_text
from tests.support import idx, needs

TABLE = 'Fruit;;\n\nsize;"a ""b""";kind\r\n1,5;2.000,25;pêche\n-3;4;"pear; ripe"\n7;8;pêche\n'
BARE = b"7,0,255\n2,13,0\n1,0,9\n"
SPICE = b'\0\n\r\t "#,;.|-e%\xff\xc3'


def damaged(content, count):
    rng = random.Random(0)
    yield from (content[:end] for end in range(0, len(content), len(content) // 100 + 1))
    for _ in range(count):
        copy = bytearray(content)
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(len(copy) + 1)
            new = rng.choices(SPICE if rng.random() < 0.7 else range(256), k=rng.randint(0, 2))
            copy[at : at + rng.randint(0, 2)] = new
        yield bytes(copy)


def survivors(read, content, path, count=250):
    results, refused = [], 0
    for each in damaged(content, count):
        path.write_bytes(each)
        try:
            results.append(read(path))
        except ValueError as error:
            assert str(error).startswith(f"cannot read {path}: "), each
            cause = error.__context__
            # Our own errors come from a `raise` in the package, and not from NumPy or Python.
            if type(cause) is ValueError and read is not photos.load_photo:
                origin = traceback.extract_tb(cause.__traceback__)[-1]
                assert origin.line.startswith("raise") and "minigrad" in origin.filename, each
            refused += 1
    assert refused
    return results


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (TABLE.encode(), {"target": "kind"}),
        (TABLE.encode("utf-16"), {"target": -1}),
        (TABLE.encode(), {"target": 0, "categorical": [-1], "missing": "drop", "header": True}),
        (BARE, {"target": 0}),
        (BARE, {"target": None, "header": False, "missing": "drop"}),
    ],
    ids=range(5),
)
def test_tables(tmp_path, content, options):
    tables = survivors(lambda path: read_csv(path, **options), content, tmp_path / "file")
    assert tables
    for table in tables:
        features = table.tensors[0].numpy()
        assert features.shape == (len(table), len(table.feature_names))
        assert features.size and np.isfinite(features).all()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_texts(tmp_path, encoding):
    named = encoding if encoding == "cp1252" else None
    texts = survivors(
        lambda path: read_text(path, named), TABLE.encode(encoding), tmp_path / "file"
    )
    assert texts and not set("".join(texts)) & {"\0", "\r", "\ufeff"}


def test_a_gzipped_text_is_whole_or_refused(tmp_path):
    texts = survivors(read_text, gzip.compress(BARE, mtime=0), tmp_path / "file")
    assert set(texts) == {BARE.decode()}


def test_idx_files(tmp_path):
    content = idx.encode(np.arange(24, dtype="u1").reshape(2, 3, 4))
    assert {t.shape for t in survivors(read_idx, content, tmp_path / "file")} == {(2, 3, 4)}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
def test_photos(tmp_path, kind):
    image = needs.module("PIL.Image").effect_mandelbrot((8, 6), (-2, -1, 1, 1), 9)
    exif = image.getexif()
    exif[0x0112] = 6
    image.save(file := io.BytesIO(), kind, exif=exif)
    images = survivors(photos.load_photo, file.getvalue(), tmp_path / "file", 100)
    assert {image.mode for image in images} == {"RGB"}
