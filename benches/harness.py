"""What the benchmarks share: measuring a command, by GNU time, and serving on loopback."""

import os
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PEERS = Path(sys.executable).parent


@dataclass(frozen=True)
class Tool:
    name: str
    command: Sequence[str | Path]
    statuses: tuple[int, ...] = (0,)


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    lines: int

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} CPU s, {self.megabytes:.0f} MB"


def measure(tool: Tool, folder: Path, stdin: Path = Path(os.devnull)) -> Cost:
    """Runs a tool in a folder."""
    usage, output, messages = (folder.resolve() / name for name in ("usage", "output", "messages"))
    with stdin.open("rb") as source, output.open("wb") as out, messages.open("wb") as err:
        start = time.perf_counter()
        command = ["time", "-q", "-f", "%U %S %M", "-o", usage, *tool.command]
        status = subprocess.run(list(map(str, command)), cwd=folder, stdin=source, stdout=out, stderr=err).returncode
        wall = time.perf_counter() - start
    if status not in tool.statuses:
        sys.exit(f"{tool.name} ended with status {status}:\n{messages.read_text(errors='replace')[-2000:]}")
    user, system, kilobytes = map(float, usage.read_text().split())
    with output.open("rb") as written:
        return Cost(wall, user + system, kilobytes / 1024, sum(1 for _ in written))


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, body: bytes, status: int = 200) -> None:
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request: object, client_address: object) -> None:
        """A sample, or a crawl that is killed, hangs up."""


def serve(handler: Callable[..., BaseHTTPRequestHandler], tls: ssl.SSLContext | None = None) -> str:
    """Serves until the process ends, and gives the URL."""
    server = Server(("127.0.0.1", 0), handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
