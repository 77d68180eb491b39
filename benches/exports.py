#!/usr/bin/env python3
"""Times each export and the report, beside `cat` of the same files and flatterer on the same releases, in one run.

    pip install flatterer
    benches/exports.py target/release/crawl CORPUS [--scale 25 --no-flatterer] [--database URL]

The crawl is made from the corpus: its releases are repeated under made-up OCIDs, ids and dates, about 200 MB of them at
scale 1. Each time is the least of a few runs, from the page cache. Memory is measured by GNU time.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from corpus import PACKAGE, make_releases, read_corpus
from harness import PEERS, Cost, Tool, measure

RELEASES = 32_000
ENDINGS = ["jsonl", "jsonl.gz", "csv", "sqlite", "parquet", "xlsx"]
# With its links, flatterer 0.25 breaks its own foreign keys on real releases. Without them, it has less to do than we.
FLATTERER_OPTIONS = {"csv": [], "sqlite": ["--nocsv", "--sqlite", "--no-link"]}


def in_one_case(families: list[list[str]]) -> list[list[str]]:
    """Spells each field's name one way, because flatterer can't write SQLite if two differ only in case."""
    spellings: dict[str, str] = {}

    def first_spelling(name: re.Match[str]) -> str:
        return spellings.setdefault(name[0].lower(), name[0])

    return [[re.sub(r'"\w+":', first_spelling, release) for release in family] for family in families]


def make_crawl(args: argparse.Namespace, folder: Path) -> Path:
    releases = make_releases(in_one_case(read_corpus(args.corpus)), round(RELEASES * args.scale))
    source = folder / "packages.jsonl"
    with source.open("w", encoding="utf-8") as file:
        while batch := list(islice(releases, args.per_file)):
            file.write(f'{PACKAGE}"version":"1.1","releases":[{",".join(batch)}]}}\n')
    command = [args.crawl, "get", source, "--line-delimited", "--quiet", "--output", folder / "data"]
    crawl = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    source.unlink()
    return Path(crawl)


def plan(args: argparse.Namespace, crawl: Path, out: Path) -> Iterator[tuple[str, Tool, Tool]]:
    """Each piece of work, with our command and the one to compare it with."""
    cat = Tool("cat", ["sh", "-c", 'find "$0" -name "*.json" -exec cat {} + >"$1"', crawl, out / "all"])
    export, lines = [args.crawl, "export", crawl, "--to"], out.with_name("releases.jsonl")
    for ending in ENDINGS:
        peer = cat
        if ending in FLATTERER_OPTIONS and ending in args.only and not args.no_flatterer:
            subprocess.run([*export, lines, "--quiet"], check=True)
            options = ["--ndjson", "--threads", "0", *FLATTERER_OPTIONS[ending]]
            peer = Tool("flatterer", [PEERS / "flatterer", lines, out / "tables", *options])
        yield ending, Tool("crawl", [*export, out / f"out.{ending}"]), peer
    yield "compiled", Tool("crawl", [*export, out / "out.csv", "--compile"]), cat
    yield "report", Tool("crawl", [args.crawl, "report", crawl]), cat
    if args.database:
        yield "postgresql", Tool("crawl", [*export, args.database]), cat


def cost_of(tool: Tool, out: Path) -> Cost:
    out.mkdir()
    cost = measure(tool, out)
    shutil.rmtree(out)
    return cost


def main() -> None:
    kinds = [*ENDINGS, "compiled", "report", "postgresql"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crawl", type=Path, help="the executable")
    parser.add_argument("corpus", type=Path, help="a folder with a .jsonl file of releases for each publisher")
    parser.add_argument("--scale", type=float, default=1, help="the size of the crawl (default %(default)s)")
    parser.add_argument("--per-file", type=int, default=100, help="releases in each file (default %(default)s)")
    parser.add_argument("--runs", type=int, default=2, help="how often to run each (default %(default)s)")
    parser.add_argument("--only", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--no-flatterer", action="store_true", help="compare everything with cat")
    parser.add_argument("--database", metavar="URL", help="an empty PostgreSQL database, to load once")
    args = parser.parse_args()
    args.crawl = args.crawl.resolve()

    with tempfile.TemporaryDirectory() as folder:
        crawl, out = make_crawl(args, Path(folder)), Path(folder) / "out"
        print(f"{sum(file.stat().st_size for file in crawl.glob('*/*.json')) / 1e6:,.0f} MB of made-up releases\n")
        print("| Export | Wall s | CPU s | Peak MB | Beside | Wall s | CPU s | Peak MB | Wall ratio | CPU ratio |")
        print("| --- | ---: | ---: | ---: | --- | ---: | ---: | ---: | ---: | ---: |")
        for name, *tools in (work for work in plan(args, crawl, out) if work[0] in args.only):
            runs = [[cost_of(tool, out) for tool in tools] for _ in range(1 if name == "postgresql" else args.runs)]
            ours, its = (min(costs, key=lambda cost: cost.wall) for costs in zip(*runs))
            cells = [f"{cost.wall:.2f} | {cost.cpu:.2f} | {cost.megabytes:.0f}" for cost in (ours, its)]
            ratios = f"{ours.wall / its.wall:.2f} | {ours.cpu / max(its.cpu, 0.01):.2f}"
            print(f"| {name} | {cells[0]} | {tools[1].name} | {cells[1]} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
