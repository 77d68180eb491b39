#!/usr/bin/env python3
"""Measures many polite sites at once, the response cache, and the memory of a health check, in one run.

    benches/daily.py target/release/crawl [--only sites cache million health] [--scale 0.5]

Every host is made up, and served on loopback as a mirror. Memory is measured by GNU time.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

SITES = 50
PAGES_PER_SITE = 20
CACHED_PAGES = 2000
ENTRIES = 1_000_000
RELEASE = {"ocid": "ocds-made-up-1", "id": "1", "date": "2020-01-01T00:00:00Z", "tender": {"title": "Made up " * 100}}


def package(releases: int) -> bytes:
    return json.dumps({"uri": "https://publisher.example/", "releases": [RELEASE] * releases}).encode()


PAGE = package(20)
LARGE = package(5000)


class Mirror(BaseHTTPRequestHandler):
    """Gives a made-up host's page after its `think` in milliseconds, and any other host a package of several MB."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path[1:])
        time.sleep(int(dict(parse_qsl(url.query)).get("think", 0)) / 1000)
        body = b"" if url.path == "/robots.txt" else PAGE if url.netloc.endswith(".example") else LARGE
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_message(self, format: str, *args: object) -> None:
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request: object, client_address: object) -> None:
        """A sample hangs up."""


@dataclass(frozen=True, order=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.wall:.2f} s, {self.cpu:.2f} CPU s, {self.megabytes:.0f} MB"


@dataclass(frozen=True)
class Bench:
    binary: Path
    folder: Path
    mirror: str
    scale: float

    def scaled(self, size: int) -> int:
        return max(1, round(size * self.scale))

    def spider(self, name: str, pages: int, think: int = 0) -> None:
        (self.folder / "spiders").mkdir(exist_ok=True)
        url = f"http://{name}.example/{{number}}?think={think}"
        text = f'[step.data]\neach.value.number = {list(range(self.scaled(pages)))}\nrequest.url = "{url}"\n'
        (self.folder / "spiders" / f"{name}.toml").write_text(text)

    def run(self, *words: str, statuses: tuple[int, ...] = (0,)) -> Cost:
        report = self.folder / "time"
        timed = ["/usr/bin/time", "-o", str(report), "-f", "%e %U %S %M", str(self.binary)]
        done = subprocess.run([*timed, "run", *words, "--mirror", self.mirror], cwd=self.folder, capture_output=True)
        if done.returncode not in statuses:
            raise SystemExit(done.stderr.decode())
        wall, user, system, kilobytes = map(float, report.read_text().splitlines()[-1].split())
        return Cost(wall, user + system, kilobytes / 1000)

    def best(self, *words: str) -> Cost:
        return min(self.run(*words) for _ in range(3))


def compare(label: str, cost: Cost, base_label: str, base: Cost) -> None:
    print(f"{label}: {cost}\n{base_label}: {base}\n  {cost.wall / base.wall:.2f} times as long")


def sites(bench: Bench) -> None:
    names = [f"site{number}" for number in range(SITES)]
    for number, name in enumerate(names):
        bench.spider(name, PAGES_PER_SITE, think=152 + 2 * number)
    compare(f"{SITES} polite sites", bench.run(*names), "the slowest alone", bench.run(names[-1]))


def cache(bench: Bench) -> None:
    bench.spider("pages", CACHED_PAGES)
    bench.run("pages", "--no-throttle", "--cache")
    compare("from the cache", bench.best("pages", "--offline"), "from loopback", bench.best("pages", "--no-throttle"))


def million(bench: Bench) -> None:
    bench.spider("pages", CACHED_PAGES)
    bench.run("pages", "--no-throttle", "--cache")
    few = bench.best("pages", "--offline")
    database = sqlite3.connect(bench.folder / ".crawl-cache" / "cache.sqlite")
    with database:
        database.execute("PRAGMA cache_size = -200000")
        database.executemany(
            "INSERT INTO responses VALUES (NULL, ?, 'GET', '', '', '', '', NULL, 200, '', '{}', '', '', 'always', 0, '', x'')",
            ((os.urandom(16),) for _ in range(bench.scaled(ENTRIES))),
        )
    database.close()
    # The disk would otherwise be busy with those rows while the crawl is timed.
    os.sync()
    many = bench.best("pages", "--offline")
    compare(f"among {bench.scaled(ENTRIES):,} entries", many, f"among {bench.scaled(CACHED_PAGES):,}", few)


def health(bench: Bench) -> None:
    """Spiders that expect a listing fail on the package, after reading it."""
    cost = bench.run("--all", "--dry-run", "--no-throttle", "--set", "retry.backoff=1ms", statuses=(0, 3))
    print(f"run --all --dry-run, with {len(LARGE) / 1e6:.1f} MB for every answer: {cost}")


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {part.__name__: part for part in (sites, cache, million, health)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the pages and the cache's entries")
    arguments = parser.parse_args()
    with Server(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name in arguments.only:
            with tempfile.TemporaryDirectory() as folder:
                mirror = f"http://127.0.0.1:{server.server_port}"
                parts[name](Bench(arguments.binary.resolve(), Path(folder), mirror, arguments.scale))


if __name__ == "__main__":
    main()
