"""A real S3 server on loopback, and a proxy to put in front of it that records requests and fails on demand."""

import contextlib
import http.client
import itertools
import os
import shutil
import socket
import ssl
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

HOST = "127.0.0.1"
KEY, SECRET, REGION = "stipule-test-key", "stipule/test+secret", "us-east-1"
TIMEOUT_SECONDS = 60
PROGRAM = shutil.which("minio") or "minio"


def aws_environment(endpoint: str) -> dict[str, str]:
    """Variables that send an AWS client to this endpoint, whatever the user's own settings are."""
    return {
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_SESSION_TOKEN": "",
        "AWS_REGION": REGION,
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ENDPOINT_URL_S3": endpoint,
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": HOST,
    }


class Minio:
    def __init__(self, port: int) -> None:
        import boto3
        from botocore.config import Config

        self.port = port
        self.endpoint = f"http://{HOST}:{port}"
        self.environment = aws_environment(self.endpoint)
        self.client: Any = boto3.client(
            "s3",
            endpoint_url=self.endpoint,
            aws_access_key_id=KEY,
            aws_secret_access_key=SECRET,
            region_name=REGION,
            config=Config(s3={"addressing_style": "path"}, proxies={}),
        )
        self._numbers = itertools.count()

    def new_bucket(self) -> str:
        name = f"bucket-{next(self._numbers)}"
        self.client.create_bucket(Bucket=name)
        return name

    def keys(self, bucket: str, prefix: str = "") -> list[str]:
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        return [entry["Key"] for page in pages for entry in page.get("Contents", [])]


def is_ready(port: int) -> bool:
    with contextlib.closing(http.client.HTTPConnection(HOST, port, timeout=TIMEOUT_SECONDS)) as connection:
        try:
            connection.request("GET", "/minio/health/cluster")
            return connection.getresponse().status == 200
        except OSError:
            return False


@contextlib.contextmanager
def run_minio(folder: Path) -> Iterator[Minio]:
    """Runs MinIO, with its objects and its log in `folder`."""
    with socket.create_server((HOST, 0)) as spare:
        port = spare.getsockname()[1]
    (folder / "data").mkdir(parents=True, exist_ok=True)
    settings = {
        "PATH": os.environ["PATH"],
        "HOME": str(folder),
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "MINIO_CALLHOME_ENABLE": "off",
    }
    command = [PROGRAM, "server", "--quiet", "--address", f"{HOST}:{port}", str(folder / "data")]
    log = folder / "minio.log"
    with log.open("w") as output, subprocess.Popen(command, env=settings, stdout=output, stderr=output) as process:
        try:
            deadline = time.monotonic() + TIMEOUT_SECONDS
            while not is_ready(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"MinIO did not start: {log.read_text()}")
                time.sleep(0.05)
            yield Minio(port)
        finally:
            process.kill()


@dataclass
class Request:
    method: str
    path: str  # Decoded: /bucket/key.
    query: str
    headers: dict[str, str]  # The names are in lower case.
    connection: int  # The client's port.
    body: bytes = field(repr=False)
    status: int = 0  # It stays 0 if no response was sent.
    sent: int = 0  # The size of the response's body, in bytes.


Matcher = Callable[[Request], object]


@dataclass
class Fault:
    kind: str
    matches: Matcher
    times: int | None  # None means every matching request.
    forwards: bool = False
    status: int = 0
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)
    action: Callable[[], object] = lambda: None
    hits: int = 0


class Proxy(ThreadingHTTPServer):
    """Each injected fault applies to the requests that `matches` accepts, `times` times or else always."""

    request_queue_size = 128

    def __init__(self, upstream_port: int, tls: ssl.SSLContext | None = None) -> None:
        super().__init__((HOST, 0), Relay)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.upstream_port = upstream_port
        self.endpoint = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}"
        self.environment = aws_environment(self.endpoint)
        self.requests: list[Request] = []
        self.faults: list[Fault] = []
        self.page_size = 0  # When set, listings come in pages of this many keys.
        self.released = threading.Event()
        self._lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def drop(self, matches: Matcher, times: int | None = None, *, after_forwarding: bool = False) -> Fault:
        return self._add(Fault("drop", matches, times, after_forwarding))

    def stall(self, matches: Matcher, times: int | None = None, *, after_forwarding: bool = False) -> Fault:
        """Sends nothing until the proxy is reset, and then drops the connection."""
        return self._add(Fault("stall", matches, times, after_forwarding))

    def cut(self, matches: Matcher, times: int | None = None) -> Fault:
        """Drops the connection half way through the response's body."""
        return self._add(Fault("cut", matches, times, forwards=True))

    def dribble(self, matches: Matcher, spaces: int) -> Fault:
        """Sends spaces slowly before the response's body, as S3 does while it works."""
        return self._add(Fault("dribble", matches, None, forwards=True, body=b" " * spaces))

    def answer(
        self,
        matches: Matcher,
        status: int,
        code: str = "",
        times: int | None = None,
        *,
        after_forwarding: bool = False,
        headers: dict[str, str] | None = None,
    ) -> Fault:
        body = f"<Error><Code>{code}</Code></Error>".encode()
        return self._add(Fault("answer", matches, times, after_forwarding, status, body, headers or {}))

    def strip(self, matches: Matcher, header: str, times: int | None = None) -> Fault:
        """Forwards the request without a header, and signs it again."""
        return self._add(Fault("strip", matches, times, forwards=True, headers={header.lower(): ""}))

    def before(self, matches: Matcher, action: Callable[[], object], times: int | None = 1) -> Fault:
        """Holds the request while `action` runs, which lets another writer commit first."""
        return self._add(Fault("before", matches, times, forwards=True, action=action))

    def reset(self) -> None:
        """Ends the stalls, and forgets the faults and the requests."""
        with self._lock:
            self.released.set()
            self.released, self.faults, self.requests = threading.Event(), [], []

    def server_close(self) -> None:
        self.reset()
        self.shutdown()
        super().server_close()

    def handle_error(self, request: Any, client_address: Any) -> None:
        """Errors are ignored, since a client may disconnect at any time."""

    def record(self, request: Request) -> Fault:
        with self._lock:
            self.requests.append(request)
            for fault in self.faults:
                if fault.hits != fault.times and fault.matches(request):
                    fault.hits += 1
                    return fault
        return Fault("none", bool, None, forwards=True)

    def _add(self, fault: Fault) -> Fault:
        self.faults.append(fault)
        return fault


def resign(method: str, target: str, headers: dict[str, str], body: bytes) -> dict[str, str]:
    from botocore.auth import S3SigV4Auth
    from botocore.awsrequest import AWSRequest
    from botocore.credentials import Credentials

    request = AWSRequest(method, f"http://{headers['host']}{target}", headers, body)
    S3SigV4Auth(Credentials(KEY, SECRET), "s3", REGION).add_auth(request)
    return dict(request.headers)


class Relay(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Proxy

    def relay(self) -> None:
        target = urlsplit(self.path)
        headers = {name.lower(): value for name, value in self.headers.items()}
        body = self.rfile.read(int(headers.get("content-length", 0)))
        request = Request(self.command, unquote(target.path), target.query, headers, self.client_address[1], body)
        released = self.server.released
        fault = self.server.record(request)
        fault.action()
        if fault.kind == "strip":
            remaining = {name: value for name, value in headers.items() if name not in fault.headers}
            headers = resign(self.command, self.path, remaining, body)
        if self.server.page_size and "list-type=2" in target.query:
            self.path += f"&max-keys={self.server.page_size}"
            headers = resign(self.command, self.path, headers, body)
        if fault.forwards:
            status, response_headers, content = self.forward(headers, body)
        if fault.kind == "stall":
            released.wait()
        self.close_connection = fault.kind in ("drop", "stall", "cut")
        if fault.kind in ("drop", "stall"):
            return
        if fault.kind == "answer":
            status, response_headers, content = fault.status, fault.headers, fault.body
        if self.command == "HEAD":
            content = b""
        response_headers = {"Content-Length": str(len(content))} | response_headers
        spaces = fault.body if fault.kind == "dribble" else b""
        response_headers["Content-Length"] = str(int(response_headers["Content-Length"]) + len(spaces))
        if fault.kind == "cut":
            content = content[: len(content) // 2]
        request.status, request.sent = status, len(content)
        self.send_response_only(status)
        for name, value in response_headers.items():
            self.send_header(name, value)
        self.end_headers()
        for _ in spaces:
            self.wfile.write(b" ")
            time.sleep(0.5)
        self.wfile.write(content)

    def forward(self, headers: dict[str, str], body: bytes) -> tuple[int, dict[str, str], bytes]:
        with contextlib.closing(http.client.HTTPConnection(HOST, self.server.upstream_port)) as upstream:
            upstream.request(self.command, self.path, body or None, headers)
            response = upstream.getresponse()
            hop_by_hop = ("connection", "transfer-encoding")
            response_headers = {
                name.title(): value for name, value in response.getheaders() if name.lower() not in hop_by_hop
            }
            return response.status, response_headers, response.read()

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = relay
