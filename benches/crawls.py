#!/usr/bin/env python3
"""Times crawls of awkward and large inputs, each beside a floor that moves the same bytes unchecked, in one run.

    benches/crawls.py target/release/crawl CORPUS [--only indented queue] [--scale 10] [--rar FILE]

The releases are the corpus's, under made-up ids, and are served on loopback. Needs curl, unzip, iconv and openssl.
"""

import argparse
import itertools
import json
import os
import shutil
import ssl
import subprocess
import tempfile
import time
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from http.server import SimpleHTTPRequestHandler
from pathlib import Path
from typing import Any

from corpus import PACKAGE, make_releases, read_corpus
from harness import Cost, Handler, Tool, measure, serve
from jobs import serving

CURL = "curl -fsS --noproxy '*'"
HEAD = f'{PACKAGE}"version":"1.1","releases":['
TINY = '{{"releases":[{{"ocid":"ocds-213czf-{0}","id":"{0}"}}]}}'
LISTING = """
step.list = {{ request.url = "{base}/list.json", select = {{ json = "/*", fields.id = "" }} }}
step.package.request.url = "{base}/{path}"
"""


class Files(Handler, SimpleHTTPRequestHandler):
    """Serves the working folder; `/far/NAME` after 100 ms, and `/endless/N` as a package of N batches of releases."""

    def do_GET(self) -> None:
        kind, _, rest = self.path[1:].partition("/")
        if kind == "endless":
            return self.send_endless(int(rest))
        if kind == "far":
            time.sleep(0.1)
            self.path = f"/{rest}"
        super().do_GET()

    def send_endless(self, batches: int) -> None:
        head, batch, tail = HEAD.encode(), Path("batch").read_bytes(), b"null]}"
        self.send_response(200)
        self.send_header("Content-Length", str(len(head) + len(batch) * batches + len(tail)))
        self.end_headers()
        self.wfile.writelines(itertools.chain([head], itertools.repeat(batch, batches), [tail]))

    def copyfile(self, source: Any, outputfile: Any) -> None:
        self.connection.sendfile(source)


@dataclass(frozen=True)
class Bench:
    crawl: Path
    corpus: list[list[str]]
    scale: float
    base: str
    rar: Path | None

    def scaled(self, count: int) -> int:
        return max(1, round(count * self.scale))

    def releases(self, count: int) -> Iterator[str]:
        return make_releases(self.corpus, self.scaled(count))

    def ours(self, words: str, statuses: tuple[int, ...] = (0,)) -> Cost:
        return cost_of(Tool("crawl", [self.crawl, *words.split()], statuses))

    def fetch(self, words: str, statuses: tuple[int, ...] = (0,)) -> Cost:
        return self.ours(f"{words} --no-throttle", statuses)

    def listing(self, count: int, base: str, path: str) -> str:
        """Writes the spider `listed`, and gives a command that has curl ask for the same."""
        Path("list.json").write_text(json.dumps(list(range(count))))
        Path("package.json").write_text(package(make_releases(self.corpus, 1)))
        Path("spiders").mkdir(exist_ok=True)
        Path("spiders/listed.toml").write_text(LISTING.format(base=base, path=f"{path}?id={{id}}"))
        return f"{CURL} --parallel --parallel-immediate --parallel-max 2 '{base}/{path}?id=[1-{count}]' -o '#1'"


def cost_of(tool: Tool) -> Cost:
    os.sync()
    return measure(tool, Path())


def floor(script: str) -> Cost:
    return cost_of(Tool(script, ["sh", "-c", f"mkdir -p floor && cd floor && {script}"]))


def package(releases: Iterable[str]) -> str:
    return f"{HEAD}{','.join(releases)}]}}"


def report(work: str, ours: Cost, floor_name: str, least: Cost) -> None:
    print(f"| {work} | {ours.wall:.2f} | {ours.megabytes:.0f} | {floor_name} | {ours.wall / least.wall:.2f} |", flush=True)


def indented(bench: Bench) -> None:
    Path("a.json").write_text(package(json.dumps(json.loads(one), indent=2) for one in bench.releases(20_000)))
    report("Indented JSON", bench.fetch(f"get {bench.base}/a.json"), "curl", floor(f"{CURL} -O {bench.base}/a.json"))


def one_release(bench: Bench) -> None:
    Path("a.json").write_text(package([f'{{"ocid":"a","id":"1","related":[{",".join(bench.releases(32_000))}]}}']))
    work = f"One release of {Path('a.json').stat().st_size / 1e6:.0f} MB"
    report(work, bench.fetch(f"get {bench.base}/a.json"), "curl", floor(f"{CURL} -O {bench.base}/a.json"))


def legacy_text(bench: Bench) -> None:
    Path("a.json").write_text(package(bench.releases(30_000)), encoding="cp1252", errors="replace")
    least = floor(f"{CURL} {bench.base}/a.json | iconv -f cp1252 -t utf-8 > a.json")
    report("Windows-1252", bench.fetch(f"get {bench.base}/a.json --encoding cp1252"), "curl, iconv", least)


def members(bench: Bench) -> None:
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(count := bench.scaled(200_000)):
            archive.writestr(f"{number}.json", TINY.format(number))
    report(f"A ZIP of {count:,} members", bench.fetch("get a.zip"), "unzip", floor("unzip -q ../a.zip"))


def rar(bench: Bench) -> None:
    if bench.rar:
        report("RAR", bench.fetch(f"get {bench.rar}"), "bsdtar", floor(f"bsdtar -xf {bench.rar}"))


def https(bench: Bench) -> None:
    names = "-subj /CN=made-up -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    command = f"openssl req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem {names}"
    subprocess.run(command.split(), check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    curl = bench.listing(count := bench.scaled(5000), serve(Files, tls), "package.json")
    ours = bench.fetch("run listed --set tls.extra_certificates=cert.pem")
    report(f"{count:,} small files by HTTPS, a TOML spider", ours, "curl", floor(f"{curl} --cacert ../cert.pem"))


def far(bench: Bench) -> None:
    curl = bench.listing(bench.scaled(100), bench.base, "far/package.json")
    report("A server 100 ms away", bench.fetch("run listed"), "curl", floor(curl))


def job(bench: Bench) -> None:
    bench.listing(count := bench.scaled(5000), bench.base, "package.json")
    with serving(str(bench.crawl), Path.cwd()) as server:
        start = time.perf_counter()
        server.schedule("listed")
        server.wait_until_idle()
        ours = Cost(time.perf_counter() - start, 0, server.megabytes("VmHWM"), 0)
    report(f"{count:,} small files, as a job of `serve`", ours, "`crawl run`", bench.fetch("run listed"))


def queue(bench: Bench) -> None:
    """Each crawl ends at its first package, which is a sample, once the whole listing is queued."""
    costs = []
    for count in bench.scaled(100_000), bench.scaled(1_000_000):
        bench.listing(count, bench.base, "package.json")
        costs.append(bench.fetch("run listed --sample 1"))
    report(f"Queuing {count:,} requests", costs[1], "a tenth as many", costs[0])


def big(bench: Bench) -> None:
    size = Path("batch").write_bytes("".join(f"{one}," for one in make_releases(bench.corpus, 1000)).encode())
    url = f"{bench.base}/endless/{bench.scaled(10**9) // size + 1}"
    least = floor(f"{CURL} -O {url}")
    shutil.rmtree("floor")
    report(f"A package of {bench.scale:g} GB, resized", bench.fetch(f"get {url} --resize"), "curl", least)


def many_files(bench: Bench) -> None:
    count = bench.scaled(100_000)
    Path("a.jsonl").write_text("".join(f"{TINY.format(number)}\n" for number in range(count)))
    get = f"get {bench.base}/a.jsonl --line-delimited --crawl-time 2020-01-01T00:00:00"
    first = bench.fetch(get)
    report(f"Storing {count:,} files", first, "split", floor("split -l 1 -a 8 ../a.jsonl"))
    listed, read = floor("find ../data -name '*.json'"), floor("find ../data -name '*.json' -exec cat {} +")
    report("Their `status`", bench.ours("status get"), "find", listed)
    report("Their `status --verify`", bench.ours("status get --verify"), "find, cat", read)
    report("Their `--resume`", bench.fetch(f"{get} --resume"), "find", listed)
    report("Their `--update`, unchanged", bench.fetch(f"{get} --update"), "find", listed)
    # The server's dates go by the second.
    time.sleep(1)
    with Path("a.jsonl").open("a") as file:
        file.writelines(f"{TINY.format(count + number)}\n" for number in range(count // 100))
    report("Their `--update`, with 1% more", bench.fetch(f"{get} --update"), "the first crawl", first)


WORKS: dict[str, Callable[[Bench], None]] = {
    work.__name__.replace("_", "-"): work
    for work in (indented, one_release, legacy_text, members, rar, https, far, job, queue, big, many_files)
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("crawl", type=Path, help="the executable")
    parser.add_argument("corpus", type=Path, help="a folder with a .jsonl file of releases for each publisher")
    parser.add_argument("--only", nargs="+", choices=WORKS, default=list(WORKS))
    parser.add_argument("--scale", type=float, default=1, help="multiplies each size")
    parser.add_argument("--rar", type=Path, help="a RAR archive of packages, to time against bsdtar")
    args = parser.parse_args()
    archive = args.rar and args.rar.resolve()
    bench = Bench(args.crawl.resolve(), read_corpus(args.corpus), args.scale, serve(Files), archive)

    print("| Work | Wall s | Peak MB | Floor | Wall ÷ floor's |\n| --- | ---: | ---: | --- | ---: |")
    for name in args.only:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            WORKS[name](bench)


if __name__ == "__main__":
    main()
