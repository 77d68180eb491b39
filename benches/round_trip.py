#!/usr/bin/env python3
"""Exports releases to CSV and XLSX, reads them back with `unflatten`, and counts how they have changed.

    benches/round_trip.py target/release/crawl CORPUS

It fails if anything changes in a way that docs/export.md doesn't list.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from decimal import Decimal
from itertools import filterfalse, zip_longest
from pathlib import Path
from typing import Any

UNEXPLAINED = "UNEXPLAINED"
FORMATS = ("csv", "xlsx")
Change = tuple[str, str]


def parse(text: str | bytes) -> Any:
    return json.loads(text, parse_float=Decimal)


def leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, (dict, list)) and value:
        for child in value.values() if isinstance(value, dict) else value:
            yield from leaves(child)
    else:
        yield value


def is_empty(value: Any) -> bool:
    return all(leaf in (None, "", [], {}) for leaf in leaves(value))


def spelling(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def is_same_number(text: str, number: Any) -> bool:
    try:
        return not isinstance(number, (str, bool)) and Decimal(text) == number
    except ArithmeticError:
        return False


def is_spelling_of(text: str, value: Any) -> bool:
    return text == spelling(value) or is_same_number(text, value)


def compare_plain(before: Any, after: Any) -> str:
    if isinstance(before, bool) == isinstance(after, bool) and before == after:
        return "same"
    if isinstance(before, str) and isinstance(after, str):
        with_line_feeds = before.replace("\r\n", "\n").replace("\r", "\n")
        kinds = {with_line_feeds: "line ending became LF", f"'{with_line_feeds}": "apostrophe before a formula's sign"}
        return kinds.get(after, UNEXPLAINED)
    if isinstance(after, str) and is_spelling_of(after, before):
        return "number or boolean became text"
    if isinstance(before, str) and is_spelling_of(before, after):
        return "text became a number or boolean"
    return UNEXPLAINED


def compare_objects(before: dict[str, Any], after: dict[str, Any], path: str) -> Iterator[Change]:
    renamed = {key.lower(): key for key in after.keys() - before.keys()}
    for key, value in before.items():
        new_key = key if key in after else renamed.pop(key.lower(), key)
        if new_key != key:
            yield "name took the schema's case", f"{path}/{key}"
        yield from compare(value, after.get(new_key), f"{path}/{key}")
    yield from ((UNEXPLAINED, f"{path} has gained {key}") for key in renamed.values())


def compare_lists(before: list[Any], after: list[Any], path: str) -> Iterator[Change]:
    yield from (change for item in filter(is_empty, before) for change in compare(item, None, path))
    for pair in zip_longest(filterfalse(is_empty, before), filterfalse(is_empty, after)):
        yield from compare(*pair, path)


def compare(before: Any, after: Any, path: str) -> Iterator[Change]:
    """What became of each value."""
    if is_empty(before) and is_empty(after):
        yield from (("null or empty, and dropped", path) for _ in leaves(before))
    elif isinstance(before, dict) and isinstance(after, dict):
        yield from compare_objects(before, after, path)
    elif isinstance(before, list) and isinstance(after, list):
        yield from compare_lists(before, after, path)
    elif isinstance(after, list) and len(after) == 1 and before is not None:
        yield "lone value became a list of one", path
        yield from (change for change in compare(before, after[0], path) if change[0] != "same")
    else:
        kind = compare_plain(before, after)
        yield kind, f"{path}: {before!r:.80} became {after!r:.80}" if kind == UNEXPLAINED else path


def round_trip(crawl: Path, releases: Path, ending: str) -> Iterator[Change]:
    with tempfile.TemporaryDirectory() as folder:

        def run(*words: str | Path) -> bytes:
            done = subprocess.run([crawl, *words], cwd=folder, capture_output=True, check=False)
            if done.returncode != 0:
                sys.exit(done.stderr.decode())
            return done.stdout

        run("get", releases, "--data-type", "release", "--line-delimited")
        run("export", "get", "--to", f"out.{ending}")
        before = [parse(line) for line in dict.fromkeys(releases.read_bytes().splitlines())]
        after = parse(run("unflatten", f"out.{ending}"))["releases"]
    for release in before:
        # Releases change their order, and ids may be shared, so each is paired with the one most like it.
        alike = [other for other in after if other.get("ocid") == release.get("ocid")] or [None]
        outcomes = [(list(compare(release, other, releases.stem)), other) for other in alike]
        changes, other = min(outcomes, key=lambda outcome: sum(kind == UNEXPLAINED for kind, _ in outcome[0]))
        after = [rest for rest in after if rest is not other]
        yield from changes
    yield from ((UNEXPLAINED, f"{releases.stem} has gained a release") for _ in after)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crawl", type=Path, help="the executable")
    parser.add_argument("corpus", type=Path, help="a folder with a .jsonl file of releases for each publisher")
    parser.add_argument("--verbose", action="store_true", help="name the fields that changed")
    args = parser.parse_args()
    files = sorted(args.corpus.resolve().glob("*.jsonl")) or sys.exit(f"{args.corpus} has no .jsonl files")

    changes = {
        ending: Counter(change for file in files for change in round_trip(args.crawl.resolve(), file, ending))
        for ending in FORMATS
    }
    kinds = sorted({kind for counts in changes.values() for kind, _ in counts})
    print("| Values | CSV | XLSX |\n| --- | ---: | ---: |")
    for kind in kinds:
        totals = (sum(n for (its, _), n in changes[ending].items() if its == kind) for ending in FORMATS)
        print(f"| {kind} | {' | '.join(f'{total:,}' for total in totals)} |")
    for ending, counts in changes.items():
        for (kind, place), number in sorted(counts.items()):
            if kind == UNEXPLAINED or (args.verbose and kind != "same"):
                print(f"{ending}: {kind}: {number} of {place}")
    sys.exit(UNEXPLAINED in kinds)


if __name__ == "__main__":
    main()
