"""A web server on loopback that gives ranges, records requests and misbehaves on demand."""

import contextlib
import hashlib
import io
import ipaddress
import re
import ssl
import threading
from datetime import UTC, datetime, timedelta
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HOST = "127.0.0.1"


def certificate_in(folder, *other_names):
    """A server's context, and the file that a client must trust."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, HOST)])
    built = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    names = [x509.IPAddress(ipaddress.ip_address(HOST)), *map(x509.DNSName, other_names)]
    built = built.add_extension(x509.SubjectAlternativeName(names), False)
    pem, path = serialization.Encoding.PEM, folder / "server.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(built.sign(key, hashes.SHA256()).public_bytes(pem) + private)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(path)
    return context, path


class Handler(SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        parts = urlsplit(self.path)
        self.seen = SimpleNamespace(path=parts.path, query=parts.query, headers=self.headers, sent=0)
        self.seen.is_probe = self.headers["Range"] == "bytes=0-0"
        self.server.requests.append(self.seen)
        file = Path(self.translate_path(self.path))
        if self.server.intercept(self):
            return
        if self.server.needs not in (None, self.headers["Authorization"]):
            self.answer(401, f"bad: {self.headers['Authorization']} {self.path}".encode())
        elif file.is_file():
            self.give(file.read_bytes())
        else:
            super().do_GET()

    def give(self, content, share=1):
        headers = {"ETag": f'"{hashlib.md5(content).hexdigest()}"'}
        wanted = self.server.has_ranges and re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers["Range"] or "")
        if not wanted:
            return self.answer(200, content, headers, share)
        start, end = int(wanted[1]), min(int(wanted[2] or len(content)), len(content) - 1)
        headers["Content-Range"] = f"bytes {start}-{end}/{len(content)}"
        return self.answer(206 if start <= end else 416, content[start : end + 1], headers, share)

    def answer(self, status, body=b"", headers=(), share=1):
        """With a `share` below 1, the connection is dropped after that much of the body."""
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.close_connection = share < 1
        source = io.BytesIO(body[: int(len(body) * share)])
        while block := source.read(1 << 16):
            self.seen.sent += len(block)
            self.wfile.write(block)
        return True

    def log_message(self, *_):
        pass


class Site(ThreadingHTTPServer):
    def __init__(self, folder, tls=None):
        super().__init__((HOST, 0), lambda *args: Handler(*args, directory=folder))
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"{'https' if tls else 'http'}://{HOST}:{self.server_port}"
        self.requests = []
        self.has_ranges = True
        self.needs = None  # The Authorization header.
        self.intercept = lambda handler: False  # True if it has dealt with the request.
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def sent(self, suffix=""):
        return sum(request.sent for request in self.requests if request.path.endswith(suffix))

    def authorizations(self):
        """Those since it was last asked."""
        requests, self.requests = self.requests, []
        return {request.headers["Authorization"] for request in requests}

    def redirect_to(self, url):
        self.intercept = lambda handler: handler.answer(302, headers={"Location": url + handler.path})

    def server_close(self):
        self.closed.set()
        self.shutdown()
        super().server_close()

    def handle_error(self, *_):
        """A client may hang up at any time."""


@contextlib.contextmanager
def sites():
    """Gives a function that starts one."""
    with contextlib.ExitStack() as stack:
        yield lambda *args: stack.enter_context(Site(*args))
