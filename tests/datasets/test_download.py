"""Downloads, from mirrors of our own on loopback that fail in each of the usual ways."""

import contextlib
import errno
import gzip
import hashlib
import socket
import ssl
import threading
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from unittest.mock import Mock

import pytest

from minigrad.datasets import DownloadError, digits, download, mnist
from tests.support import idx, needs

FILES = idx.tiny_mnist()
NAMES = sorted(f"{name}.gz" for name in FILES)
FAULTS = {
    "refuses": "HTTP Error 403",
    "busy": "HTTP Error 503",
    "hangs-up": "closed connection",
    "cuts-short": "cut short",
    "error-page": "wrong checksum",
    "other-data": "wrong checksum",
    "endless": "far too large",
    "silent": "no answer",
    "stalls": "timed out",
}
TEMPORARY = ["busy", "hangs-up", "cuts-short", "silent", "stalls"]


class Mirror(BaseHTTPRequestHandler):
    """Serves /BEHAVIOUR/FILE."""

    def do_GET(self):
        self.server.requests.append(self.path)
        _, behaviour, name = self.path.removesuffix(".gz").split("/")
        if behaviour.startswith("once-"):
            is_first = len(self.server.requests) == 1
            behaviour = behaviour.removeprefix("once-") if is_first else "good"
        packed = gzip.compress(FILES[name])
        with contextlib.suppress(ConnectionError):
            match behaviour:
                case "good":
                    self.send(packed)
                case "slow":
                    self.server.over.wait(4.5 if len(self.server.requests) == 1 else 0)
                    self.send(packed)
                case "busy":
                    self.send_error(503)
                case "unpacks":
                    self.send(FILES[name])
                case "train-only" if name.startswith("train"):
                    self.send(packed)
                case "refuses" | "train-only":
                    self.send_error(403)
                case "cuts-short":
                    self.send(packed[:10], claimed=len(packed))
                case "error-page":
                    self.send(b"<html>Please log in to the campus network</html>")
                case "other-data":
                    self.send(gzip.compress(idx.tiny_mnist(seed=1)[name]))
                case "endless":
                    self.send(bytes(2**20), claimed=2**40)
                case "silent":
                    self.server.over.wait()
                case "stalls":
                    self.send(packed[:10], claimed=len(packed))
                    self.server.over.wait()

    def send(self, body, claimed=None):
        self.send_response(200)
        self.send_header("Content-Length", str(claimed or len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def mirrors(monkeypatch):
    """Call it with the behaviour of each mirror. It returns the list of the requests to come."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Mirror)
    server.requests, server.over = [], threading.Event()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.delenv("MINIGRAD_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(download, "PAUSES", (0.001, 0.001))
    for part, content in zip(digits.FILES, FILES.values(), strict=True):
        checksum = hashlib.sha256(content).hexdigest()
        tiny = digits.FILES[part]._replace(size=len(content), sha256=checksum)
        monkeypatch.setitem(digits.FILES, part, tiny)

    def use(*behaviours):
        urls = [f"http://127.0.0.1:{server.server_port}/{name}/" for name in behaviours]
        monkeypatch.setattr(digits, "MIRRORS", urls)
        if "silent" in str(behaviours):
            monkeypatch.setattr(download, "ANSWER_SECONDS", 1)
        if "stalls" in str(behaviours):
            monkeypatch.setattr(download, "STALL_SECONDS", 1)
        server.requests.clear()
        return server.requests

    yield use
    server.over.set()
    server.shutdown()
    server.server_close()


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize("behaviour", ["good", "unpacks"])
def test_downloads_once_with_a_progress_bar(mirrors, cache, capsys, behaviour):
    requests = mirrors(behaviour)
    assert idx.holds(mnist(), FILES)
    assert names_in(cache) == NAMES
    said = capsys.readouterr().err
    assert "train-images-idx3-ubyte.gz:   0%|" in said
    assert f"Downloaded MNIST to {cache}" in said

    assert idx.holds(mnist(), FILES)
    assert (len(requests), capsys.readouterr().err) == (4, "")


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failing_mirror_is_tried_once_and_the_next_one_used(mirrors, fault):
    requests = mirrors(fault, "good")
    assert idx.holds(mnist(), FILES)
    assert [request.split("/")[1] for request in requests] == [fault] + ["good"] * 4


@pytest.mark.parametrize("fault", FAULTS)
def test_the_error_has_the_cause_and_the_folder_and_nothing_is_kept(mirrors, cache, fault):
    requests = mirrors(fault)
    with pytest.raises(DownloadError, match=FAULTS[fault]) as error:
        mnist()
    assert f"t10k-labels-idx1-ubyte.gz in {cache}" in str(error.value)
    assert names_in(cache) == []
    assert len(requests) == (3 if fault in TEMPORARY else 1)


@pytest.mark.parametrize("fault", TEMPORARY)
def test_a_mirror_that_fails_for_a_moment_is_tried_again(mirrors, capsys, fault):
    requests = mirrors(f"once-{fault}")
    assert idx.holds(mnist(), FILES)
    assert len(requests) == 5
    assert f"once-{fault}/ again" in capsys.readouterr().err


def test_a_slow_mirror_is_waited_for(mirrors):
    requests = mirrors("slow")
    assert idx.holds(mnist(), FILES)
    assert len(requests) == 4


@pytest.mark.parametrize(
    "error", [socket.gaierror(-3, "no names"), OSError(errno.ENETUNREACH, "no route")], ids=str
)
def test_with_no_network_each_mirror_is_tried_once(mirrors, monkeypatch, error):
    mirrors("good", "unpacks")
    monkeypatch.setattr(socket, "create_connection", connect := Mock(side_effect=error))
    with pytest.raises(DownloadError, match=error.strerror):
        mnist()
    assert connect.call_count == 2


def test_certificates_are_checked_against_those_of_the_system(mirrors, monkeypatch):
    mirrors("good")
    monkeypatch.setattr(urllib.request, "urlopen", urlopen := Mock(wraps=urllib.request.urlopen))
    mnist()
    context = urlopen.call_args.kwargs["context"]
    assert isinstance(context, needs.module("truststore").SSLContext)
    assert context.check_hostname and context.verify_mode == ssl.CERT_REQUIRED


def test_goes_on_where_a_download_stopped(mirrors):
    mirrors("train-only")
    with pytest.raises(DownloadError, match="put t10k-images"):
        mnist()
    requests = mirrors("good")
    assert idx.holds(mnist(), FILES)
    assert requests == [f"/good/{name}" for name in NAMES[:2]]


def test_gives_up_while_a_name_look_up_still_hangs(mirrors, monkeypatch):
    over = threading.Event()

    def hang(*arguments):
        over.wait()
        raise socket.gaierror

    mirrors("good", "unpacks")
    monkeypatch.setattr(download, "ANSWER_SECONDS", 0.05)
    monkeypatch.setattr(socket, "getaddrinfo", hang)
    try:
        with pytest.raises(DownloadError, match=r"no answer.*\n.*no answer"):
            mnist()
    finally:
        over.set()


def test_fallback_gives_the_sample_and_says_so_every_time(mirrors, cache, capsys):
    mirrors("refuses")
    for _ in range(2):
        assert list(map(len, mnist(fallback=True))) == [5000, 1000]
        said = capsys.readouterr().err
        assert "Using the bundled sample" in said
        assert str(cache) in said
    mirrors("good")
    assert idx.holds(mnist(fallback=True), FILES)


def test_downloads_to_root_or_to_minigrad_data(mirrors, tmp_path, monkeypatch, cache):
    mirrors("good")
    monkeypatch.setenv("MINIGRAD_DATA", str(tmp_path / "data"))
    mnist(tmp_path / "new" / "root")
    mnist()
    assert names_in(tmp_path / "new" / "root") == names_in(tmp_path / "data" / "mnist") == NAMES
    assert not cache.exists()


def test_uses_the_cache_where_minigrad_data_is_read_only(mirrors, tmp_path, monkeypatch, cache):
    mirrors("good")
    (tmp_path / "file").touch()  # not even root can make a folder below a file
    monkeypatch.setenv("MINIGRAD_DATA", str(tmp_path / "file" / "data"))
    assert idx.holds(mnist(), FILES)
    assert names_in(cache) == NAMES
    with pytest.raises(DownloadError, match="no download can be saved"):
        mnist(tmp_path / "file" / "root")
