#!/usr/bin/env python3
"""Installs the real clients that the tests of `crawl serve` and of uploads use: libraries from PyPI, and Chromium."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

from debian_service import home, install, main

HOME = home("clients")
PACKAGES = [
    "boto3",
    "logparser==0.8.3",
    "playwright",
    "prometheus-client",
    "python-scrapyd-api==2.1.2",
    "scrapyd-client==2.0.3",
    "scrapyloganalyzer==0.0.5",
]


def start() -> None:
    if not shutil.which("chromium"):
        install("chromium")
    if not (HOME / "bin/pip").exists():
        # Debian packages this part of Python separately.
        if not find_spec("ensurepip"):
            install("python3-venv")
        subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
    subprocess.run([HOME / "bin/pip", "install", "--quiet", "--disable-pip-version-check", *PACKAGES], check=True)


def stop() -> None:
    """Nothing is left running."""


if __name__ == "__main__":
    main(__doc__, start, stop)
