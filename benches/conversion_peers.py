"""The scripts that a user would write around two libraries, for conversions.py. Each reads a package a line."""

import json
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any


def compile_releases(schemas: Path) -> None:
    from ocdsmerge_rs import Merger

    schema = json.loads((schemas / "release-schema.json").read_bytes())
    merger = Merger(rules=Merger.get_rules(Merger.dereference(schema)))
    processes: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
    for line in sys.stdin.buffer:
        for release in json.loads(line)["releases"]:
            processes[release["ocid"]].append(release)
    for releases in processes.values():
        releases.sort(key=lambda release: release["date"])
        print(json.dumps(merger.create_compiled_release(releases)))


def check(schemas: Path) -> None:
    from jsonschema import Draft4Validator

    # Each release is checked by itself. That spares the peer the package's uniqueItems, which takes it quadratic time.
    schema = json.loads((schemas / "release-schema.json").read_bytes())
    validator = Draft4Validator(schema, format_checker=Draft4Validator.FORMAT_CHECKER)
    for line in sys.stdin.buffer:
        for release in json.loads(line)["releases"]:
            for error in validator.iter_errors(release):
                print(json.dumps({"path": list(error.absolute_path), "keyword": error.validator}))


if __name__ == "__main__":
    {"compile": compile_releases, "check": check}[sys.argv[1]](Path(sys.argv[2]))
