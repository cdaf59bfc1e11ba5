"""Weights that are published inside a zip file, served from a local port."""

import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from zipfile import ZipFile

import pytest

from baseline import BaselineError, Weights
from baseline.core.files import checksum


def test_one_download_of_a_pack_serves_each_model_in_it(caplog):
    with ZipFile("pack.zip", "w") as pack:
        pack.writestr("folder/first.onnx", "one")
        pack.writestr("second.onnx", "two")
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=Path.cwd())) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, sha256 = f"http://127.0.0.1:{server.server_port}/pack.zip", checksum("pack.zip")

        def weights(name, sha256=sha256):
            return Weights("mine", (name,), "me", url, sha256, terms="research only")

        with pytest.raises(BaselineError, match="checksum is not"):
            weights("first.onnx", "0" * 64).locate()
        assert weights("first.onnx").locate().read_text() == "one"
        server.shutdown()
    assert "research only" in caplog.text
    assert weights("second.onnx").locate().read_text() == "two"
    with pytest.raises(BaselineError, match="holds no third"):
        weights("third.onnx").locate()
    caplog.clear()
    weights("first.onnx").locate()
    assert not caplog.text
