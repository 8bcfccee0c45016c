import gzip
import io
import os
import tracemalloc
import unicodedata
import zipfile

import pytest

from minigrad.datasets import read_csv, read_idx, read_text, text

TEXT = "Un café, “s’il vous plaît”.\n\nGrüße – 5 € for\tthis line.\n——————\n"
READERS = [read_text, read_idx, lambda path: read_csv(path, target=0)]


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "my file.txt").write_bytes(content)
        return tmp_path / "my file.txt"

    return save


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16-le", "utf-16-be"])
def test_the_same_text_however_it_was_saved(saved, encoding, line_end):
    mark = "\ufeff" if "16" in encoding else ""
    content = (mark + TEXT).replace("\n", line_end).encode(encoding)
    assert read_text(saved(content)) == read_text(saved(gzip.compress(content))) == TEXT


def test_marks_and_split_accents_do_not_reach_the_text(saved):
    assert read_text(saved(unicodedata.normalize("NFD", TEXT).encode())) == TEXT
    assert read_text(saved(2 * TEXT.encode("utf-8-sig") + b"\x1a")) == 2 * TEXT


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1254", "Ayşe Yılmaz"),
        ("cp1252", "Un café"),
        ("utf-16-le", "with no mark"),
        ("utf-32", "four bytes each"),
        ("cp1251", "Мы учим машину"),
        ("shift_jis", "機械学習を学ぶ"),
        ("cp1250", "małe książki"),
        ("mac_roman", "une idée générale"),
    ],
)
def test_another_encoding_is_asked_for_and_not_guessed(saved, encoding, words):
    path = saved(f"name\r\n{words}".encode(encoding))
    line = 1 if encoding.startswith("utf") else 2
    message = rf"my file.txt: line {line} is not UTF-.*encoding='windows-1252'"
    with pytest.raises(ValueError, match=message):
        read_text(path)
    with pytest.raises(ValueError, match=message):
        read_csv(path, None)
    assert read_text(path, encoding) == f"name\n{words}"
    table = read_csv(path, None, categorical="name", separator=",", encoding=encoding)
    assert table.feature_names == [f"name={words}"]


def test_an_encoding_that_does_not_exist(saved):
    with pytest.raises(ValueError, match="no text encoding called 'ansi-1252'"):
        read_text(saved(b"abc"), "ansi-1252")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("é\r\nété ".encode() + b"\xe9", "line 2 is not UTF-8 .*0xe9"),
        ("abc".encode("utf-16")[:-1], "line 1 is not UTF-16"),
        (b"one line\nand a\0 zero, in a text that is long enough", "line 2 is not UTF-8 .*0x00"),
        (gzip.compress(b"abc", mtime=0)[:-3], "cut short"),
        (b"", "it is empty"),
        (b"%PDF-1.7", "a PDF"),
        (b"{\\rtf1", "rich text"),
    ],
)
def test_a_bad_file_is_named_with_the_cause(saved, content, cause):
    with pytest.raises(ValueError, match=f"my file.txt: .*{cause}"):
        read_text(saved(content))


@pytest.mark.parametrize("read", READERS)
def test_every_reader_recognises_a_workbook_a_folder_and_a_near_name(saved, read):
    workbook = io.BytesIO()
    with zipfile.ZipFile(workbook, "w") as archive:
        archive.writestr("xl/workbook.xml", "<workbook/>")
    path = saved(workbook.getvalue())
    with pytest.raises(ValueError, match=r"Excel workbook.*Save it as CSV"):
        read(path)
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        read(path.parent)
    with pytest.raises(FileNotFoundError, match=r"Did you mean my file\.txt"):
        read(os.fspath(path.with_suffix("")))


@pytest.mark.parametrize("read", READERS[::2])
def test_a_gzip_bomb_is_refused_in_little_memory(saved, read):
    megabyte = gzip.compress(b"1" * 2**20)
    path = saved(gzip.compress(megabyte * (text.MAX_BYTES // 2**20 * 4)))
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="limit of 268,435,456 bytes"):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < 2**24
    finally:
        tracemalloc.stop()
