#!/usr/bin/env python3
"""Measures `crawl serve` and `crawl worker` against made-up publishers on loopback.

    cargo build --release --features cluster
    benches/jobs.py target/release/crawl [--scale 2]

It needs Linux, and nats-server for the workers. Each figure is printed beside its goal.
"""

import argparse
import json
import os
import shutil
import socket
import sqlite3
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.parse
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

PATHS = ["daemonstatus.json", "status.json?job=old-5", "listjobs.json", "metrics", ""]
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
FINISHED_JOBS = 100_000
WORKERS, JOBS, SLOW_PAGES, SLOW_SECONDS = 4, 8, 8, 0.25


class Publisher(ThreadingHTTPServer):
    """A host with a chain of pages, each of which takes a while. It writes a spider for itself."""

    def __init__(self, folder: Path, name: str, pages: int, seconds: float) -> None:
        super().__init__(("127.0.0.1", 0), Page)
        self.pages, self.seconds, self.asked = pages, seconds, threading.Event()
        (folder / "spiders").mkdir(exist_ok=True)
        (folder / f"spiders/{name}.toml").write_text(
            f"settings.politeness.robots = 'off'\n[step.data]\nrequest.url = 'http://127.0.0.1:{self.server_port}/1'\n"
            "pages.next_link.at = '/links/next'\n"
        )
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Page(BaseHTTPRequestHandler):
    server: Publisher

    def do_GET(self) -> None:
        self.server.asked.set()
        time.sleep(self.server.seconds)
        page = int(self.path[1:])
        links = {"next": f"/{page + 1}"} if page < self.server.pages else {}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps({"links": links, "releases": [{"ocid": "made-up", "id": str(page)}]}).encode())

    def log_message(self, format: str, *args: Any) -> None:
        pass


class Server:
    def __init__(self, address: str, pid: int) -> None:
        self.address, self.pid = address, pid

    def ask(self, path: str, **form: str) -> bytes:
        with OPENER.open(f"{self.address}/{path}", urllib.parse.urlencode(form).encode() or None) as answer:
            return bytes(answer.read())

    def schedule(self, spider: str) -> None:
        answer = json.loads(self.ask("schedule.json", project="kingfisher", spider=spider))
        assert answer["status"] == "ok", answer

    def wait_until_idle(self) -> None:
        while (status := json.loads(self.ask("daemonstatus.json")))["pending"] + status["running"]:
            time.sleep(0.01)
        outcomes = {job["outcome"] for job in json.loads(self.ask("listjobs.json"))["finished"]}
        assert outcomes == {"complete"}, outcomes

    def megabytes(self, measure: str) -> float:
        lines = (line.split() for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
        return next(int(words[1]) for words in lines if words[0] == f"{measure}:") * 1024 / 1e6

    def memory(self) -> str:
        """The rest of the resident set is the executable's pages, which the kernel shares and can drop."""
        return f"{self.megabytes('VmRSS'):.1f} MB resident, {self.megabytes('RssAnon'):.1f} of it private (goal 20)"


@contextmanager
def running(command: list[str], folder: Path, ready: str) -> Iterator[tuple[str, int]]:
    """Gives what follows `ready` in the command's messages, and its process id."""
    with subprocess.Popen(command, cwd=folder, env={}, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr
        try:
            rest = next(line for line in process.stderr if ready in line).partition(ready)[2].strip()
            threading.Thread(target=process.stderr.read, daemon=True).start()
            yield rest, process.pid
        finally:
            process.kill()


@contextmanager
def serving(crawl: str, folder: Path, *options: str) -> Iterator[Server]:
    with running([crawl, "serve", "--port", "0", "--no-throttle", *options], folder, "listening on ") as started:
        yield Server(*started)


@contextmanager
def cluster(crawl: str, folder: Path, workers: int) -> Iterator[Server]:
    nats = shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin") or "nats-server"
    with closing(socket.create_server(("127.0.0.1", 0))) as probe:
        port = str(probe.getsockname()[1])
    options = ["--nats", f"nats://127.0.0.1:{port}"]
    with ExitStack() as stack:
        store = stack.enter_context(tempfile.TemporaryDirectory())
        stack.enter_context(running([nats, "-js", "-a", "127.0.0.1", "-p", port, "-sd", store], folder, "is ready"))
        server = stack.enter_context(serving(crawl, folder, "--output", store, *options))
        for _ in range(workers):
            command = [crawl, "worker", "--max-jobs", "1", "--no-throttle", *options]
            stack.enter_context(running(command, folder, "waiting for jobs"))
        yield server


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def time_to_start(label: str, server: Server, publishers: list[Publisher]) -> None:
    def start(number: int) -> None:
        publishers[number].asked.clear()
        server.schedule(f"quick_{number}")
        publishers[number].asked.wait()

    times = []
    for number in range(len(publishers)):
        times.append(milliseconds(lambda: start(number)))
        server.wait_until_idle()
    print(f"Schedule to first request, {label}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} (goal 100)")


def add_finished_jobs(folder: Path, total: int) -> None:
    """Copies a real job's record, as running so many would take an hour."""
    with closing(sqlite3.connect(folder / "data/.crawl-jobs/jobs.db")) as store, store:
        text, ended, count = store.execute("SELECT job, ended, count(*) FROM jobs").fetchone()
        job = json.loads(text)
        rows = ((f"old-{n}", json.dumps({**job, "id": f"old-{n}"}), ended - n) for n in range(count, total))
        store.executemany("INSERT INTO jobs (id, job, revision, ended) VALUES (?, ?, 0, ?)", rows)


def answer_times(crawl: str, folder: Path, most: int) -> None:
    print("Median ms for " + ", ".join(f"/{path}" for path in PATHS) + " (lists hold up to 100 finished jobs)")
    for total in (10, 100, most):
        add_finished_jobs(folder, total)
        with serving(crawl, folder) as server:
            times = [statistics.median(milliseconds(lambda: server.ask(path)) for _ in range(100)) for path in PATHS]
            print(f"{total:>8,} finished jobs: {', '.join(f'{one:.2f}' for one in times)}; {server.memory()}")


def time_for_slow_jobs(crawl: str, folder: Path, workers: int) -> float:
    with cluster(crawl, folder, workers) as server:
        started = time.perf_counter()
        for number in range(JOBS):
            server.schedule(f"slow_{number}")
        server.wait_until_idle()
        return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crawl", type=Path)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the finished jobs, and the slow jobs' pages")
    arguments = parser.parse_args()
    crawl = str(arguments.crawl.resolve())
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        quick = [Publisher(folder, f"quick_{number}", 1, 0) for number in range(10)]
        with serving(crawl, folder) as server:
            print(f"Idle at the start: {server.memory()}")
            time_to_start("one machine", server, quick)
            print(f"Idle after those jobs: {server.memory()}")
        answer_times(crawl, folder, max(100, round(FINISHED_JOBS * arguments.scale)))
        with cluster(crawl, folder, WORKERS) as server:
            time_to_start("through NATS", server, quick)
        for number in range(JOBS):
            Publisher(folder, f"slow_{number}", round(SLOW_PAGES * arguments.scale), SLOW_SECONDS)
        one, many = (time_for_slow_jobs(crawl, folder, workers) for workers in (1, WORKERS))
        print(f"{JOBS} slow jobs: 1 worker {one:.1f} s, {WORKERS} workers {many:.1f} s, {one / many:.2f} times sooner (goal 3.6)")


if __name__ == "__main__":
    main()
