#!/usr/bin/env python3
"""Installs nats-server. Each test starts its own, on a free loopback port, so that it can kill it."""

import os
import shutil

from debian_service import install, main


def start() -> None:
    if not shutil.which("nats-server", path=f"{os.environ['PATH']}:/usr/sbin"):
        install("nats-server")


def stop() -> None:
    """No server outlives its test."""


if __name__ == "__main__":
    main(__doc__, start, stop)
