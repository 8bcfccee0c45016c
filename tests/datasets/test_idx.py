import contextlib
import gzip
import re
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import minigrad as mg
from minigrad.datasets import read_idx
from tests.support import idx

GOOD = idx.encode(np.arange(200, dtype="u1").reshape(2, 10, 10))
repeatable = settings(max_examples=60, derandomize=True, deadline=None, database=None)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("idx") / "données.idx"

    def write_and_read(content):
        path.write_bytes(content)
        return read_idx(str(path))

    return write_and_read


def test_a_file_worked_by_hand(read):
    tensor = read(bytes.fromhex("00 00 0b 02  00000001 00000002  0102 fffe"))
    assert (tensor.tolist(), tensor.dtype) == ([[258, -2]], mg.int32)


@repeatable
@given(
    arrays.arrays(
        st.sampled_from(list(idx.TYPE_CODES)), arrays.array_shapes(min_dims=0, min_side=0)
    ),
    st.integers(0, 2),
)
def test_reads_every_type_and_shape_however_often_gzipped(read, array, layers):
    content = idx.encode(array)
    for _ in range(layers):
        content = gzip.compress(content)
    tensor = read(content)
    assert tensor.shape == array.shape
    assert tensor.dtype == (mg.int32 if array.dtype.kind == "i" else array.dtype)
    np.testing.assert_array_equal(tensor.numpy(), array)


def test_the_tensor_is_writable(read):
    assert read(GOOD).zero_().sum() == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (GOOD[:3], "not an IDX file"),
        (GOOD[:9], "cut short"),
        (GOOD[:-1], "200 bytes, but only 199 follow"),
        (GOOD + b"\n", "holds more"),
        (GOOD.replace(b"\x64", b"\r\n"), "holds more"),
        (gzip.compress(GOOD, mtime=0)[:-20], "gzip data is cut short"),
        (gzip.compress(GOOD, mtime=0)[:-8] + bytes(8), "gzip data is cut short or damaged"),
        (b"\n<!DOCTYPE html><title>404</title>", "web page"),
        (b"PK\x03\x04", "zip archive"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"label,pixel0\n", "not an IDX file"),
        (idx.header((2**32 - 1,) * 3), "over the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(read, content, cause):
    with pytest.raises(ValueError, match=f"données.idx: .*{re.escape(cause)}"):
        read(content)


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_header_that_claims_too_much_allocates_little(read, pack):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="cut short"):
            read(pack(idx.header((2_000_000, 28, 28)) + bytes(1000)))
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 10_000_000


@repeatable
@given(st.integers(0, 40), st.integers(0, 255))
def test_a_damaged_gzip_file_is_never_misread(read, position, byte):
    damaged = bytearray(gzip.compress(GOOD, mtime=0))
    damaged[position] = byte
    with contextlib.suppress(ValueError):
        assert idx.encode(read(damaged).numpy()) == GOOD
