#!/usr/bin/env python3
"""Times an incrementer's start and resumption, and a history's update from a crawl, each beside a floor.

    benches/records.py target/release/crawl [--scale 1] [--only incrementer history]

At scale 1, the incrementer is stopped near the end of its 1,679,616 values, and the history has 1,000,000 records.
All the data is made up, and served on loopback or read from a file. Memory is measured by GNU time.
"""

import argparse
import json
import random
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from harness import Cost, Handler, Tool, measure, serve

VALUES = 36**4
RECORDS = 1_000_000
COUNTER = """format.kind.keyed.key = "id"
[step.one]
increment.id.alphanumeric.length = {length}
request.url = "{url}/{{id}}"
"""
REGISTER = """step.all.request.path = {path}
format.stages = ["line_delimited"]
[format.kind.keyed]
key = "licence_number"
schema = "simple_licence"
[format.kind.keyed.fields]
licence_number = "number"
company_name = "/holder/name"
company_jurisdiction.value = "Freedonia"
status = "status"
start_date = "granted"
"""
# The rows that a crawl would have written, had it been killed after that many values.
PRETEND = """
WITH RECURSIVE counted (n) AS (SELECT 100 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < {done})
INSERT INTO requests (id, key, pass, backlog, host, priority, state, request, step)
    SELECT n + 10000, CAST(printf('%016d', n) AS BLOB), 1, 0, host, priority, 1, request, step
    FROM counted, (SELECT * FROM requests LIMIT 1);
UPDATE requests SET state = 1 WHERE state = 0;
WITH RECURSIVE counted (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM counted WHERE n + 1 < {done})
INSERT OR IGNORE INTO marks SELECT lane, n, 0, n + 10000 FROM counted, (SELECT lane FROM marks LIMIT 1);
UPDATE documents SET json = json_set(json, '$.started', {done}) WHERE name = 'header';
"""


class Register(Handler):
    """Has no record, and notes each value that it is asked for, and when."""

    asked: list[tuple[float, str]] = []

    def do_GET(self) -> None:
        if self.path != "/robots.txt":
            self.asked.append((time.perf_counter(), self.path[1:]))
        self.answer(b"", 404)


def crawl(executable: Path, folder: Path, *words: str | Path) -> list[str | Path]:
    return [executable, *words, "--output", folder / "data", "--set", f"paths.spiders={folder}"]


def first_request(command: list[str | Path]) -> tuple[float, str]:
    """Runs a crawl until it is under way, and kills it. Gives the wait for its first request, and that value."""
    time.sleep(0.1)
    Register.asked.clear()
    start = time.perf_counter()
    with subprocess.Popen([*command, "--no-throttle"], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while len(Register.asked) < 20 and process.poll() is None:
            time.sleep(0.001)
        process.kill()
    when, value = Register.asked[0]
    return when - start, value


def incrementer(executable: Path, folder: Path, scale: float) -> None:
    url = serve(Register)
    for name, length in [("short", 1), ("long", 4)]:
        (folder / f"{name}.toml").write_text(COUNTER.format(length=length, url=url))
    floor, _ = first_request(crawl(executable, folder, "run", "short"))

    def show(label: str, *words: str) -> None:
        wait, value = first_request(crawl(executable, folder, "run", "long", *words))
        print(f"{label}: asks for {value} after {wait:.3f} s, {wait / floor:.1f} times the wait with 36 values")

    show(f"a start over {VALUES:,} values")
    done = min(round(VALUES * scale), VALUES - 10_000)
    with closing(sqlite3.connect(next(folder.glob("data/long/*/.crawl-journal")))) as journal:
        journal.executescript(PRETEND.format(done=done))
    show(f"--resume after a kill at {done:,} (a made-up journal)", "--resume")
    show("a new run after another kill")


def write_register(path: Path, count: int, round_: int) -> None:
    """The keys are in no order. After the first round, 1% of the records change, 1% go and 1% are new."""
    numbers = list(range(round_ * count // 100, count + round_ * count // 100))
    random.Random(round_).shuffle(numbers)
    with path.open("w") as file:
        for number in numbers:
            holder = {"name": f"Made Up Trading Company {number} Ltd", "address": f"{number} Example Street, Freedonia"}
            status = "suspended" if round_ and number % 100 == 0 else "active"
            print(json.dumps({"number": f"FL{number:08}", "holder": holder, "status": status, "granted": "2019-02-01"}), file=file)


def history(executable: Path, folder: Path, scale: float) -> None:
    source, count = folder / "register.jsonl", round(RECORDS * scale)
    (folder / "register.toml").write_text(REGISTER.format(path=json.dumps(str(source))))

    def show(label: str, floor: Cost | None, *words: str) -> Cost:
        cost = measure(Tool("crawl", crawl(executable, folder, *words)), folder)
        ratio = f", {cost.cpu / floor.cpu:.1f} times the CPU with no history" if floor else ""
        print(f"{label}: {cost.wall:.2f} s, {cost.cpu:.2f} CPU s, {cost.megabytes:.0f} MB{ratio}", flush=True)
        return cost

    write_register(source, count, 0)
    floor = show(f"{count:,} records checked and stored, with no history", None, "run", "register", "--sample", str(count))
    show("the same, and a new history", floor, "run", "register")
    show("export --changed, of everything", floor, "export", "register", "--changed", "--to", "-")
    write_register(source, count, 1)
    show("a second crawl, and the history's update", floor, "run", "register")
    changed = show("export --changed", floor, "export", "register", "--changed", "--to", "-").lines
    print(f"{changed:,} intervals changed; the state is {(folder / 'data/.crawl-state').stat().st_size / 1e6:,.0f} MB")


def main() -> None:
    parts = {part.__name__: part for part in (incrementer, history)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crawl", type=Path, help="the executable")
    parser.add_argument("--scale", type=float, default=1, help="the share of the full sizes (default %(default)s)")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](args.crawl.resolve(), Path(folder), args.scale)


if __name__ == "__main__":
    main()
