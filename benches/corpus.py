"""Releases for the benchmarks: real ones under made-up ids, or wholly made-up ones."""

import json
import random
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

RELEASES_PER_PROCESS = 4
PACKAGE = '{"uri":"https://publisher.example/","publishedDate":"2020-01-01T00:00:00Z","publisher":{"name":"Made up"},'
RELEASE = {"ocid": "ocds-made-up-1", "id": "1", "date": "2020-01-01T00:00:00Z", "tender": {"title": "Made up " * 100}}


def containers(value: object, path: str = "") -> Iterator[str]:
    """The path of each object and list."""
    if isinstance(value, dict):
        yield path
        for key, child in value.items():
            yield from containers(child, f"{path}/{key}")
    elif isinstance(value, list):
        yield f"{path}[]"
        for child in value:
            yield from containers(child, f"{path}[]/")


def read_corpus(folder: Path) -> list[list[str]]:
    """Families of releases, as JSON that lacks its opening brace and the fields that are made up.

    A family has one publisher and one shape, because the peers stop when a field changes shape within a process.
    """
    families: defaultdict[tuple[Path, frozenset[str]], list[str]] = defaultdict(list)
    for path in sorted(folder.glob("*.jsonl")):
        for line in filter(bytes.strip, path.read_bytes().splitlines()):
            rest = {key: value for key, value in json.loads(line).items() if key not in {"ocid", "id", "date"}}
            text = json.dumps(rest, ensure_ascii=False, separators=(",", ":"))
            families[path, frozenset(containers(rest))].append(text[1:])
    if not families:
        sys.exit(f"{folder} has no .jsonl files")
    return list(families.values())


def make_releases(families: list[list[str]], count: int) -> Iterator[str]:
    chance = random.Random(1)
    processes = chance.choices(families, [len(one) for one in families], k=count // RELEASES_PER_PROCESS or 1)
    for number in range(count):
        process = number % len(processes)
        date = f"2020-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}T00:00:00Z"
        yield f'{{"ocid":"ocds-213czf-{process}","id":"{number}","date":"{date}",{chance.choice(processes[process])}'


def made_up_package(releases: int) -> bytes:
    return json.dumps({"uri": "https://publisher.example/", "releases": [RELEASE] * releases}).encode()
