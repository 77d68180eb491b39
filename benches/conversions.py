#!/usr/bin/env python3
"""Times compile, upgrade, check and unflatten beside the tools that people use for them, in one run.

    pip install flattentool ocdskit ocdsmerge-rs 'jsonschema[format]'
    benches/conversions.py target/release/crawl CORPUS --schemas SCHEMAS --workbook FILE.xlsx

The input is made from the corpus: its releases are repeated under made-up OCIDs, ids and dates, several to an OCID and
far apart. Memory is measured by GNU time.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from corpus import PACKAGE, make_releases, read_corpus
from harness import PEERS, Tool, measure

RELEASES_PER_PACKAGE = 100
PEER_SCRIPT = (sys.executable, Path(__file__).resolve().with_name("conversion_peers.py"))


@dataclass(frozen=True)
class Work:
    name: str
    stdin: Path
    ours: Tool
    peers: Sequence[Tool]


def write_packages(path: Path, releases: Iterator[str], version: str) -> Path:
    with path.open("w", encoding="utf-8") as file:
        while batch := [release for _, release in zip(range(RELEASES_PER_PACKAGE), releases)]:
            file.write(f'{PACKAGE}"version":"{version}","releases":[{",".join(batch)}]}}\n')
    return path


def plan(args: argparse.Namespace, folder: Path) -> Iterator[Work]:
    crawl, schema = args.crawl, args.schemas / "release-schema.json"
    corpus = read_corpus(args.corpus)

    def packages(version: str) -> Path:
        path = folder / f"packages-{version}.jsonl"
        return path if path.exists() else write_packages(path, make_releases(corpus, args.releases), version)

    if "compile" in args.only:
        kit = Tool("OCDS Kit", [PEERS / "ocdskit", "compile", "--schema", schema])
        script = Tool("ocdsmerge-rs", [*PEER_SCRIPT, "compile", args.schemas])
        yield Work("compile", packages("1.1"), Tool("crawl", [crawl, "compile", packages("1.1")]), [kit, script])
    if "check" in args.only:
        ours = Tool("crawl", [crawl, "check", "--format", "json", packages("1.1")], statuses=(0, 1))
        yield Work("check", packages("1.1"), ours, [Tool("jsonschema", [*PEER_SCRIPT, "check", args.schemas])])
    if "upgrade" in args.only:
        kit = Tool("OCDS Kit", [PEERS / "ocdskit", "upgrade", "1.0:1.1"])
        yield Work("upgrade", packages("1.0"), Tool("crawl", [crawl, "upgrade", packages("1.0")]), [kit])
    if "unflatten" in args.only and args.workbook:
        ours = Tool("crawl", [crawl, "unflatten", args.workbook, "--metatab-name", "Meta", "--metatab-vertical"])
        options = "-f xlsx -m releases -r ocid --metatab-name Meta --metatab-vertical-orientation".split()
        peer = Tool("Flatten Tool", [PEERS / "flatten-tool", "unflatten", args.workbook, "-s", schema, *options])
        yield Work("unflatten", args.workbook, ours, [peer])


def main() -> None:
    kinds = ["compile", "check", "upgrade", "unflatten"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crawl", type=Path, help="the executable")
    parser.add_argument("corpus", type=Path, help="a folder with a .jsonl file of releases for each publisher")
    parser.add_argument("--schemas", type=Path, required=True, help="a folder of the OCDS 1.1 schemas, for the peers")
    parser.add_argument("--workbook", type=Path, help="an XLSX file with a vertical Meta sheet, to unflatten")
    parser.add_argument("--releases", type=int, default=100_000, help="how many releases (default %(default)s)")
    parser.add_argument("--only", nargs="+", choices=kinds, default=kinds)
    parser.add_argument("--no-peers", action="store_true", help="run only crawl, as for an input of gigabytes")
    args = parser.parse_args()
    args.crawl, args.schemas = args.crawl.resolve(), args.schemas.resolve()
    args.workbook = args.workbook and args.workbook.resolve()

    print("| Work | Input MB | Tool | Wall s | CPU s | Peak MB | Lines out | Wall ÷ crawl's | CPU ÷ crawl's |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: | ---: | ---: |")
    with tempfile.TemporaryDirectory() as folder:
        for work in plan(args, Path(folder)):
            ours = measure(work.ours, Path(folder), work.stdin)
            for tool in [work.ours, *([] if args.no_peers else work.peers)]:
                cost = ours if tool is work.ours else measure(tool, Path(folder), work.stdin)
                print(
                    f"| {work.name} | {work.stdin.stat().st_size / 1e6:.0f} | {tool.name} | {cost.wall:.2f} "
                    f"| {cost.cpu:.2f} | {cost.megabytes:.0f} | {cost.lines} | {cost.wall / ours.wall:.1f} "
                    f"| {cost.cpu / max(ours.cpu, 0.01):.1f} |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
