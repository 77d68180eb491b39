#!/usr/bin/env python3
"""Measures a large download with its checksum, large listings in three formats, and a TOML spider beside one in Rust.

    pip install parsel
    benches/sources.py target/release/crawl [--scale 10] [--only download listings toml]

All the data is made up, and served on loopback. The download is 1 GB times the scale, and needs room for two copies.
"""

import argparse
import hashlib
import json
import os
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

from corpus import made_up_package
from harness import Cost, Handler, Tool, measure, serve

PEERS = Path(__file__).resolve().with_name("sources_peers.py")
HOST = "https://publisher.example"
RUNS = 3
WANTED_EVERY = 10_000
TENDERS_PER_PAGE = 100
TENDER = made_up_package(1)
TITLE = "Made-up works on the café by the bridge"

# What comes before the rows, each row, what comes after, and how a spider selects them.
LISTINGS = {
    "html": (
        "<!doctype html><meta charset=utf-8><table>",
        "<tr><td>{n}</td><td class=title>{title}</td><td class=status>{status}</td><td><a href={link}>Notice</a></td></tr>\n",
        "</table>",
        'css = "tr", fields = { status = "td.status", link = "a@href" }',
    ),
    "xml": (
        "<rows>",
        "<row><id>{n}</id><title>{title}</title><status>{status}</status><link>{link}</link></row>\n",
        "</rows>",
        'xml = "rows/row", fields = { status = "status", link = "link" }',
    ),
    "csv": (
        "id,title,status,link\n",
        '{n},"{title}",{status},{link}\n',
        "",
        'csv = true, fields = { status = "status", link = "link" }',
    ),
}

# The built-in Rust spider `ukraine`, as a chain.
FEED = """
[step.feed]
request.url = "https://public-api.prozorro.gov.ua/api/2.5/tenders?offset=0"
pages.next_link.at = "/next_page/uri"
select = { json = "/data/*", fields.id = "/id" }
[step.tender]
request.url = "https://public-api.prozorro.gov.ua/api/2.5/tenders/{id}?opt_schema=ocds"
request.name.segments = 2
"""


@dataclass(frozen=True)
class Bench:
    binary: Path
    folder: Path
    mirror: str
    scale: float

    def cost(self, tool: Tool) -> Cost:
        shutil.rmtree(self.folder / "data", ignore_errors=True)
        (self.folder / "data").mkdir()
        return measure(tool, self.folder)

    def crawl(self, name: str, spider: str | None = None) -> Tool:
        if spider:
            (self.folder / f"{name}.toml").write_text(spider)
        places = ["--output", self.folder / "data", "--set", f"paths.spiders={self.folder}", "--mirror", self.mirror]
        return Tool(f"crawl run {name}", [self.binary, "run", name, "--no-throttle", *places])

    def compare(self, label: str, ours: Tool, other: Tool) -> None:
        """Runs the two in turn, so that both meet the same load, and keeps the best of each."""
        costs = zip(*[(self.cost(ours), self.cost(other)) for _ in range(RUNS)])
        own, base = (min(runs, key=lambda cost: cost.wall) for runs in costs)
        print(label)
        for tool, cost in (ours, own), (other, base):
            print(f"  {tool.name}: {cost.wall:.2f} s, {cost.cpu:.2f} CPU s, {cost.megabytes:.0f} MB")
        print(f"  {own.wall / base.wall:.2f} times as long, {own.cpu / base.cpu:.2f} times the CPU", flush=True)


def mirror_of(folder: Path, pages: int) -> type[Handler]:
    class Mirror(Handler):
        """Gives the folder's `served` for /served, a feed of that many pages for /tenders, and otherwise a package."""

        def do_GET(self) -> None:
            url, served = urlsplit(self.path[1:]), folder / "served"
            body = b"" if url.path == "/robots.txt" else TENDER
            if url.path.endswith("/tenders"):
                offset = dict(parse_qsl(url.query))["offset"]
                page = int(offset) if offset.isdigit() else 0
                data = [{"id": f"{page}-{number}"} for number in range(TENDERS_PER_PAGE) if page < pages]
                body = json.dumps({"data": data, "next_page": {"uri": f"?offset={min(page + 1, pages)}"}}).encode()
            self.send_response(200)
            self.send_header("Content-Length", str(served.stat().st_size if url.path == "/served" else len(body)))
            self.end_headers()
            if url.path == "/served":
                with served.open("rb") as file:
                    self.connection.sendfile(file)
            else:
                self.wfile.write(body)

    return Mirror


def download(bench: Bench) -> None:
    block, digest, megabytes = os.urandom(1_000_000), hashlib.sha1(), round(1000 * bench.scale)
    with (bench.folder / "served").open("wb") as file:
        for _ in range(megabytes):
            file.write(block)
            digest.update(block)
    spider = f'format.kind = "files"\nstep.file.request = {{ url = "{HOST}/served", checksum = "{digest.hexdigest()}" }}'
    script = 'curl -fsS -o "$1" "$2" && sha1sum "$1"'
    floor = Tool("curl, then sha1sum", ["sh", "-c", script, "sh", bench.folder / "data/file", f"{bench.mirror}/{HOST}/served"])
    bench.compare(f"{megabytes:,} MB with its SHA-1", bench.crawl("large", spider), floor)


def listings(bench: Bench) -> None:
    for kind, (head, row, foot, select) in LISTINGS.items():
        count, served = round((50_000 if kind == "html" else 500_000) * bench.scale), bench.folder / "served"
        with served.open("w", encoding="utf-8") as file:
            file.write(head)
            for n in range(count):
                file.write(row.format(n=n, title=TITLE, status="closed" if n % WANTED_EVERY else "open", link=f"/n/{n}"))
            file.write(foot)
        steps = f'step.list = {{ request.url = "{HOST}/served", select = {{ {select}, keep.status = "^open$" }} }}'
        ours = bench.crawl(kind, f'{steps}\nstep.notice.request.url = "{{link}}"')
        peer = Tool("Python", [sys.executable, PEERS, kind, f"{bench.mirror}/{HOST}/served"])
        bench.compare(f"{count:,} rows of {kind.upper()}, {served.stat().st_size / 1e6:.0f} MB", ours, peer)


def toml(bench: Bench) -> None:
    bench.compare("A feed of small packages, in TOML and in Rust", bench.crawl("feed", FEED), bench.crawl("ukraine"))


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {part.__name__: part for part in (download, listings, toml)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="the size of the work (default %(default)s)")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    for name in arguments.only:
        with tempfile.TemporaryDirectory() as folder:
            mirror = serve(mirror_of(Path(folder), max(1, round(50 * arguments.scale))))
            parts[name](Bench(arguments.binary.resolve(), Path(folder), mirror, arguments.scale))


if __name__ == "__main__":
    main()
