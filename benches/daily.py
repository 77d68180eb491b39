#!/usr/bin/env python3
"""Measures many polite sites at once, the response cache, and the memory of a health check, in one run.

    benches/daily.py target/release/crawl [--only sites cache million health] [--scale 0.5]

Every host is made up, and served on loopback as a mirror. Memory is measured by GNU time.
"""

import argparse
import os
import sqlite3
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from corpus import made_up_package
from harness import Cost, Handler, Tool, measure, serve

SITES = 50
PAGES_PER_SITE = 20
CACHED_PAGES = 2000
ENTRIES = 1_000_000
PAGE = made_up_package(20)
LARGE = made_up_package(5000)


class Mirror(Handler):
    """Gives a made-up host's page after its `think` in milliseconds, and any other host a package of several MB."""

    def do_GET(self) -> None:
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path[1:])
        time.sleep(int(dict(parse_qsl(url.query)).get("think", 0)) / 1000)
        self.answer(b"" if url.path == "/robots.txt" else PAGE if url.netloc.endswith(".example") else LARGE)

    do_POST = do_GET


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
        return measure(Tool("crawl", [self.binary, "run", *words, "--mirror", self.mirror], statuses), self.folder)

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
    mirror = serve(Mirror)
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Bench(arguments.binary.resolve(), Path(folder), mirror, arguments.scale))


if __name__ == "__main__":
    main()
