"""What the scripts for servers from Debian's packages share."""

import argparse
import os
import subprocess
from collections.abc import Callable
from pathlib import Path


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


def main(description: str | None, *actions: Callable[[], None]) -> None:
    """Runs the action that the command line names, or else the first."""
    by_name = {action.__name__: action for action in actions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("action", nargs="?", choices=list(by_name), default=actions[0].__name__)
    by_name[parser.parse_args().action]()
