"""`stipule serve` and `stipule mcp`. The command line has parsed their flags, and passes each on as NAME=VALUE."""

import logging
import os
import resource
import signal
import socket
import sys
import warnings
from contextlib import suppress
from pathlib import Path
from types import FrameType

from stipule.errors import Error

_SECONDS_TO_STOP = 5


def _machine_bytes() -> int:
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # Only a container with a limit has a number here.
        return min(physical, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return physical


def _cap_process(memory: int, concurrent_queries: int) -> None:
    """DuckDB does not count the values that a query is working on. With this, too many fail it and not the server."""
    for_libraries, for_threads_of_query = 2 << 30, 32 << 20
    _, hard = resource.getrlimit(resource.RLIMIT_DATA)
    cap = memory + for_libraries + for_threads_of_query * concurrent_queries
    resource.setrlimit(resource.RLIMIT_DATA, (cap if hard == resource.RLIM_INFINITY else min(cap, hard), hard))


def _serve(given: dict[str, str], engine: dict[str, int]) -> None:
    import uvicorn

    from stipule.api import ServerSettings, build_app, load_settings

    root, config = given.pop("root"), given.pop("config", None)
    known = load_settings(config) if config else ServerSettings()
    flags = {name.replace("-", "_"): value for name, value in given.items()}
    workspace = known.workspace if known.workspace and root == "." else root
    limits = known.limits._asdict() | engine
    limits["memory"] = limits["memory"] or _machine_bytes() // 2
    settings = ServerSettings.model_validate(known.model_dump() | flags | {"workspace": workspace, "limits": limits})
    if not Path(workspace).is_dir():
        raise ValueError(f"there is no folder `{workspace}`")
    _cap_process(limits["memory"], settings.limits.concurrent_queries)
    app = build_app(settings)
    gateway = app.state.gateway

    class Server(uvicorn.Server):
        def handle_exit(self, sig: int, frame: FrameType | None) -> None:
            gateway.stop()
            self.should_exit = True

    # The log has no line for each request, since a client may put its token in a URL.
    options = uvicorn.Config(
        app,
        ssl_certfile=settings.tls_cert,
        ssl_keyfile=settings.tls_key,
        log_level="warning",
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=_SECONDS_TO_STOP,
    )
    options.load()
    server = Server(options)
    for each in (signal.SIGTERM, signal.SIGINT):
        signal.signal(each, server.handle_exit)
    is_version_6 = ":" in settings.bind
    listener = socket.create_server(
        (settings.bind, settings.port), family=socket.AF_INET6 if is_version_6 else socket.AF_INET
    )
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    host, has_tls = f"[{settings.bind}]" if is_version_6 else settings.bind, settings.tls_cert is not None
    places = [f"http{'s' * has_tls}://{host}:{listener.getsockname()[1]}"]
    flight = None
    if settings.flight_port is not None:
        flight = gateway.serve_flight(
            settings.bind,
            settings.flight_port,
            tls_cert=settings.tls_cert,
            tls_key=settings.tls_key,
            trust_caller_header=settings.trust_caller_header,
        )
        places.append(f"grpc{'+tls' * has_tls}://{host}:{flight.port()}")
    print(f"serving on {' and '.join(places)}", flush=True)
    try:
        server.run([listener])
    finally:
        gateway.stop()
        if flight is not None:
            flight.stop()


def _mcp(given: dict[str, str], engine: dict[str, int], folders: list[str]) -> None:
    from stipule.gateway import Gateway, Limits
    from stipule.mcp import build_server

    for folder in (given["root"], *folders):
        if not Path(folder).is_dir():
            raise ValueError(f"there is no folder `{folder}`")
    with Gateway(given["root"], Limits(memory=engine.get("memory"), threads=engine.get("threads"))) as gateway:
        for note in gateway.unserved_contracts():
            logging.warning("%s", note)
        build_server(folders=folders, gateway=gateway, grant=gateway.vouch_for(given["caller"])).run("stdio")


def main(words: list[str]) -> None:
    logging.basicConfig(format="%(levelname)s: %(message)s")
    warnings.filterwarnings("ignore", module="pydantic_settings")  # About the MCP SDK's own settings.
    pairs = [word.partition("=")[::2] for word in words[1:]]
    given = dict(pairs)
    sizes = {"memory": int(given.pop("memory_limit")), "threads": int(given.pop("threads"))}
    engine = {name: size for name, size in sizes.items() if size}
    try:
        if words[0] == "serve":
            _serve(given, engine)
        else:
            _mcp(given, engine, [value for name, value in pairs if name == "folder"])
    except ModuleNotFoundError as error:
        print(
            f"error: the servers need the Python package `{error.name}`, which {sys.executable} lacks", file=sys.stderr
        )
        sys.exit(2)
    except (Error, OSError, ValueError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
