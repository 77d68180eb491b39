#!/usr/bin/env python3
"""Installs the programs that read exports back in the tests: DuckDB from PyPI, and on request LibreOffice."""

import shutil
import subprocess
import sys
from importlib.util import find_spec

from debian_service import home, install, main

HOME = home("readers")


def start() -> None:
    if not (HOME / "bin/pip").exists():
        if not find_spec("ensurepip"):
            install("python3-venv")
        subprocess.run([sys.executable, "-m", "venv", HOME], check=True)
    subprocess.run([HOME / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "duckdb"], check=True)


def libreoffice() -> None:
    if not shutil.which("soffice"):
        install("libreoffice-calc-nogui")


def stop() -> None:
    """Nothing is left running."""


if __name__ == "__main__":
    main(__doc__, start, libreoffice, stop)
