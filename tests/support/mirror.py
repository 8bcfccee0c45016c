"""A server on loopback with a tiny copy of every data set, in place of the real mirrors."""

import contextlib
import gzip
import hashlib
import io
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

from minigrad.datasets import cifar, corpora, digits, vision
from tests.support import idx

DIGITS, CLOTHES = idx.tiny_mnist(0), idx.tiny_mnist(1)
PLAY, NAMES = b"Act one.\nAct two.\n", b"aa\nbb\ncc"


def cifar_batch(number):
    """Two records. A picture's red plane is its label, its green 100 more and its blue 200."""
    planes = [[label, label + 100, label + 200] for label in (number, number + 1)]
    return b"".join(bytes([rgb[0], *sorted(rgb * 1024)]) for rgb in planes)


def archive_of(files):
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w:gz") as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return content.getvalue()


CIFAR_FILES = {
    f"cifar-10-batches-bin/{name}": cifar_batch(number)
    for number, name in reversed(list(enumerate([*cifar.TRAIN, *cifar.TEST])))
}
CIFAR = archive_of(CIFAR_FILES)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        broken = any(word in self.path for word in self.server.broken)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"<html>Please log in</html>" if broken else self.server.files[self.path])

    def log_message(self, *arguments):
        pass


def known_as(file, content):
    return file._replace(size=len(content), sha256=hashlib.sha256(content).hexdigest())


@contextlib.contextmanager
def serving(monkeypatch, broken=()):
    """Yields the list of requests. An address with a word from `broken` gets a login page."""
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.requests, server.files, server.broken = [], {}, broken
    address = f"http://127.0.0.1:{server.server_port}/"
    monkeypatch.delenv("MINIGRAD_DATA", raising=False)
    monkeypatch.setenv("no_proxy", "*")
    monkeypatch.setattr(digits, "MIRRORS", [address + "digits/"])
    monkeypatch.setattr(vision, "FASHION_MIRRORS", [address + "clothes/"])
    monkeypatch.setattr(corpora, "MIRROR", address)
    sets = [("digits", digits.FILES, DIGITS), ("clothes", vision.FASHION_FILES, CLOTHES)]
    for folder, files, contents in sets:
        for (part, file), content in zip(files.items(), contents.values(), strict=True):
            monkeypatch.setitem(files, part, known_as(file, content))
            server.files[f"/{folder}/{file.name}"] = gzip.compress(content)
    for name, content in (("SHAKESPEARE", PLAY), ("NAMES", NAMES)):
        corpus = getattr(corpora, name)
        monkeypatch.setattr(corpora, name, corpus._replace(file=known_as(corpus.file, content)))
        server.files[f"/{corpus.file.name}"] = content
    monkeypatch.setattr(cifar, "MIRROR", address)
    monkeypatch.setattr(cifar, "ARCHIVE", known_as(cifar.ARCHIVE, CIFAR))
    server.files[f"/{cifar.ARCHIVE.name}"] = CIFAR
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server.requests
    finally:
        server.shutdown()
        server.server_close()
