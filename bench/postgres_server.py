"""A real PostgreSQL on loopback, to compare answers and speed with."""

import os
import pwd
import secrets
import signal
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import psycopg
import pyarrow as pa
import pyarrow.csv

HOST = "127.0.0.1"
START_SECONDS = 120


@dataclass(frozen=True)
class Login:
    """A way in to a server of PostgreSQL's protocol, be it PostgreSQL or stipule."""

    port: int
    password: str
    user: str = "analyst"
    database: str = "postgres"

    def connect(self, **options: Any) -> psycopg.Connection[Any]:
        return psycopg.connect(self.url(), **{"autocommit": True, **options})

    def url(self, scheme: str = "postgresql") -> str:
        return f"{scheme}://{self.user}:{self.password}@{HOST}:{self.port}/{self.database}"

    def as_user(self, user: str) -> Self:
        return replace(self, user=user)


def unprivileged(folder: Path) -> list[str]:
    """What to put before a command, so that it owns `folder` and does not run as root, which PostgreSQL refuses."""
    if os.geteuid() != 0:
        return []
    nobody = pwd.getpwnam("nobody")
    os.chown(folder, nobody.pw_uid, nobody.pw_gid)
    # The programs and the data may be under root's home, so the one power that is kept is that of reading.
    return [
        "setpriv",
        f"--reuid={nobody.pw_uid}",
        f"--regid={nobody.pw_gid}",
        "--clear-groups",
        "--securebits=+no_setuid_fixup",
        "--inh-caps=-all,+dac_read_search",
        "--ambient-caps=-all,+dac_read_search",
    ]


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def initialise(folder: Path, prefix: list[str]) -> None:
    password = folder / "password"
    password.touch(0o600)
    password.write_text(secrets.token_hex(16))
    options = ["--encoding=UTF8", "--locale=C", "--locale-provider=builtin", "--builtin-locale=C.UTF-8", "--no-sync"]
    sign_in = ["--username=postgres", "--auth=scram-sha-256", f"--pwfile={password}"]
    subprocess.run([*prefix, "initdb", *options, *sign_in, folder / "data"], check=True, stdout=subprocess.DEVNULL)


def wait_for(login: Login, process: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + START_SECONDS
    while True:
        try:
            login.connect().close()
        except psycopg.OperationalError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"PostgreSQL did not start:\n{log.read_text()}") from None
            time.sleep(0.05)
        else:
            return


@contextmanager
def running_postgres(folder: Path, settings: Mapping[str, object] | None = None) -> Iterator[Login]:
    """Gives the superuser's login. `folder` holds the data, which is made if it is not there, and `server.log`."""
    folder.mkdir(parents=True, exist_ok=True)
    prefix, log = unprivileged(folder), folder / "server.log"
    if not (folder / "data").exists():
        initialise(folder, prefix)
    login = Login(free_port(), (folder / "password").read_text(), "postgres")
    own = {"listen_addresses": HOST, "port": login.port, "unix_socket_directories": "", "TimeZone": "UTC"}
    flags = [f"--{name}={value}" for name, value in {**own, "fsync": "off", **(settings or {})}.items()]
    with (
        log.open("w") as output,
        subprocess.Popen([*prefix, "postgres", "-D", folder / "data", *flags], stderr=output) as process,
    ):
        try:
            wait_for(login, process, log)
            yield login
        finally:
            # This is PostgreSQL's fast shutdown, which does not wait for clients.
            process.send_signal(signal.SIGINT)


def create_reader(owner: Login, name: str = "analyst") -> Login:
    """A role that may read every table and change none, and to which row security applies."""
    with owner.connect() as connection:
        connection.execute(f"CREATE ROLE \"{name}\" LOGIN PASSWORD '{owner.password}' IN ROLE pg_read_all_data")
        connection.execute(f'ALTER ROLE "{name}" SET default_transaction_read_only = on')
    return owner.as_user(name)


def copy_rows(connection: psycopg.Connection[Any], table: str, rows: pa.RecordBatch) -> None:
    """For columns of plain types."""
    # Arrow's writer of CSV does not take views of strings.
    rows = rows.cast(pa.schema((f.name, pa.string() if f.type == pa.string_view() else f.type) for f in rows.schema))
    text = pa.BufferOutputStream()
    pyarrow.csv.write_csv(rows, text, pyarrow.csv.WriteOptions(include_header=False))
    with connection.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
        copy.write(text.getvalue().to_pybytes())
