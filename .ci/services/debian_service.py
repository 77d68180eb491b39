"""What the scripts for servers from Debian's packages share."""

import argparse
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path

PATIENCE_SECONDS = 180


def home(service: str) -> Path:
    """The folder that holds a test server's data and log. The tests look here too."""
    return Path("/tmp") / f"crawl-test-{service}"


def install(*packages: str) -> None:
    """Installs packages with apt, through sudo unless this is root."""
    apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=300"]
    if os.geteuid() != 0:
        apt.insert(0, "sudo")
    subprocess.run([*apt, "update"], check=True)
    subprocess.run([*apt, "install", "-y", "--no-install-recommends", *packages], check=True)


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def launch(name: Path, port: int, command: list[str], environment: dict[str, str]) -> None:
    """Starts a process in a group of its own, unless its port is open, and waits until that is. `name` names its files."""
    if is_listening(port):
        return
    with name.with_suffix(".out").open("w") as out:
        process = subprocess.Popen(
            command,
            cwd=name.parent,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            start_new_session=True,
        )
    name.with_suffix(".pid").write_text(str(process.pid))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_listening(port):
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"The {name.name} didn't start: see {out.name}")
        time.sleep(0.1)


def end(name: Path, port: int) -> None:
    record = name.with_suffix(".pid")
    # With the port closed, the number may be another process's by now.
    if record.exists() and is_listening(port):
        os.killpg(int(record.read_text()), signal.SIGKILL)
        while is_listening(port):
            time.sleep(0.05)
    record.unlink(missing_ok=True)


def main(description: str | None, *actions: Callable[[], None]) -> None:
    """Runs the action that the command line names, or else the first."""
    by_name = {action.__name__: action for action in actions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("action", nargs="?", choices=list(by_name), default=actions[0].__name__)
    by_name[parser.parse_args().action]()
