import pytest

from minigrad.datasets import DownloadError, corpora, names, tiny_shakespeare
from tests.support import needs
from tests.support.mirror import PLAY, serving


def test_each_text_is_downloaded_once(monkeypatch, cache):
    with serving(monkeypatch) as requests:
        for _ in range(2):
            assert (tiny_shakespeare(), names()) == (PLAY.decode(), ["aa", "bb", "cc"])
    assert len(requests) == 2
    assert (cache.parent / "text" / "tinyshakespeare.txt").read_bytes() == PLAY


def test_a_login_page_is_not_kept_and_the_fallback_says_so(monkeypatch, tmp_path, capsys):
    with serving(monkeypatch, broken=[".txt"]):
        with pytest.raises(DownloadError, match="wrong checksum") as error:
            names(tmp_path)
        assert f"put names.txt in {tmp_path}" in str(error.value)
        with pytest.raises(DownloadError, match="fallback=True"):
            tiny_shakespeare(tmp_path)
        text = tiny_shakespeare(tmp_path, fallback=True)
    assert len(text) > 200_000 and "assignment statement" in text
    assert "Python's own help in place of Shakespeare" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == []


def test_a_file_put_there_by_hand_is_read_as_it_was_saved(tmp_path):
    (tmp_path / "names.txt").write_bytes("åå\r\nbb\r\n\r\n".encode("utf-16"))
    assert names(tmp_path) == ["åå", "bb"]


def test_the_real_texts_have_our_checksums():
    folder = needs.full_data() / "text"
    if not folder.is_dir():
        needs.missing("MINIGRAD_DATA has no text/ folder, which `minigrad data` makes")
    for corpus in (corpora.SHAKESPEARE, corpora.NAMES):
        with (folder / corpus.saved_as).open("rb") as file:
            assert corpus.file.is_in(file)
    assert (len(tiny_shakespeare()), len(names())) == (1_115_394, 32_033)
