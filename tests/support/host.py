"""A loopback server for git repositories and files.

One port speaks HTTP and TLS, and is also a proxy that answers for every host itself. So with
HTTPS_PROXY pointing here, github.com and made-up hosts work, and nothing leaves the machine.
"""

import base64
import gzip
import os
import socket
import ssl
import subprocess
import threading
import time
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import trustme

AUTHORITY = trustme.CA()
_CHUNK = 1 << 17
_UPLOAD_PACK = (
    "git -c uploadpack.allowFilter=true -c uploadpack.allowAnySHA1InWant=true upload-pack"
)


class Request(NamedTuple):
    host: str
    path: str
    headers: dict


class Host(ThreadingHTTPServer):
    """ROOT/owner/repo.git speaks git's protocol; any other path under ROOT is sent as a file."""

    request_queue_size = 128

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root = root
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.tls_url = f"https://127.0.0.1:{self.server_port}"
        self.requests = []
        self.bytes_sent = 0
        self.token = None  # when set, the password or bearer token that every request needs
        self.delay = 0  # round-trip time, in seconds
        self.rate = None  # of the one link that all answers share, in bits a second
        self.link = threading.Lock()
        self.fault = None  # "down", "stall", or "drop" (in the middle of a large answer)
        self.refusals = []  # a status and its Retry-After for each of the next requests
        self.redirects = {}  # path -> location
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up when they are killed, or do not trust us."""


@cache
def _tls(name):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    AUTHORITY.issue_cert(name).configure_cert(context)
    return context


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def setup(self):
        time.sleep(2 * self.server.delay)  # the TCP and TLS handshakes
        if self.request.recv(1, socket.MSG_PEEK) == b"\x16":
            self.request = _tls("127.0.0.1").wrap_socket(self.request, server_side=True)
        super().setup()

    def finish(self):
        super().finish()
        with suppress(OSError):
            self.request.close()

    def do_CONNECT(self):
        self.send_response(200)
        self.end_headers()
        self.request = _tls(self.path.rpartition(":")[0]).wrap_socket(
            self.request, server_side=True
        )
        super().setup()
        self.close_connection = False

    def do_GET(self):
        host, body = self.server, self._body()
        path = unquote(urlsplit(self.path).path).lstrip("/")
        host.requests.append(Request(self.headers["Host"], path, dict(self.headers)))
        time.sleep(host.delay)
        if host.fault == "stall":
            host.closing.wait(60)
        if host.fault in ("down", "stall"):
            self.close_connection = True
        elif host.refusals:
            status, retry_after = host.refusals.pop(0)
            self._reply(status, b"", **{"Retry-After": retry_after})
        elif path in host.redirects:
            self._reply(302, b"", Location=host.redirects[path])
        elif not self._is_authorized():
            self._reply(401, b"", **{"WWW-Authenticate": 'Basic realm="host"'})
        elif path.endswith("/info/refs"):
            self._upload_pack(path.removesuffix("/info/refs"), None)
        elif path.endswith("/git-upload-pack"):
            self._upload_pack(path.removesuffix("/git-upload-pack"), body)
        elif ".." not in path.split("/") and (host.root / path).is_file():
            self._reply(200, (host.root / path).read_bytes())
        else:
            self._reply(404, b"not found\n")

    do_POST = do_GET

    def _body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = b""
            while size := int(self.rfile.readline(), 16):
                body += self.rfile.read(size + 2)[:-2]
            self.rfile.readline()
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _is_authorized(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            user, _, password = base64.b64decode(value).decode().partition(":")
            value = password or user
        return self.server.token in (None, value)

    def _upload_pack(self, name, body):
        repository = self.server.root / f"{name.removesuffix('.git')}.git"
        if ".." in name.split("/") or not repository.is_dir():
            self._reply(404, b"repository not found\n")
            return
        protocol, advertises = self.headers.get("Git-Protocol", ""), body is None
        answer = subprocess.run(
            [
                *_UPLOAD_PACK.split(),
                "--stateless-rpc",
                *["--advertise-refs"] * advertises,
                repository,
            ],
            input=body or b"",
            capture_output=True,
            env={"PATH": os.environ["PATH"], "GIT_PROTOCOL": protocol, "GIT_CONFIG_NOSYSTEM": "1"},
        ).stdout
        if advertises and "version=2" not in protocol:
            answer = b"001e# service=git-upload-pack\n0000" + answer
        kind = "advertisement" if advertises else "result"
        self._reply(200, answer, **{"Content-Type": f"application/x-git-upload-pack-{kind}"})

    def _reply(self, status, body, **headers):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.server.fault == "drop" and len(body) > 400:
            body, self.close_connection = body[: len(body) // 2], True
        self.server.bytes_sent += len(body)
        for start in range(0, len(body), _CHUNK):
            chunk = body[start : start + _CHUNK]
            if self.server.rate:
                with self.server.link:
                    time.sleep(len(chunk) * 8 / self.server.rate)
            self.wfile.write(chunk)

    def log_message(self, *args):
        pass
