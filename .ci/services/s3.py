#!/usr/bin/env python3
"""Installs and starts SeaweedFS as an S3 server for the tests, on loopback. It comes from conda-forge, unless on PATH."""

import json
import shutil
import subprocess

from debian_service import end, home, launch, main

MASTER_PORT, VOLUME_PORT, FILER_PORT, PORT = 18330, 18331, 18332, 18333
HOME = home("s3")
INSTALLED = home("seaweedfs")
KEYS = {"accessKey": "made-up-key", "secretKey": "made-up-secret"}


def program() -> str:
    found = shutil.which("weed") or shutil.which("weed", path=INSTALLED / "bin")
    if not found:
        if not shutil.which("micromamba"):
            raise SystemExit("Debian doesn't package SeaweedFS. Put its `weed` on PATH, or `micromamba` to install it.")
        subprocess.run(["micromamba", "create", "-qy", "-p", INSTALLED, "-c", "conda-forge", "seaweedfs"], check=True)
    return found or str(INSTALLED / "bin/weed")


def start() -> None:
    HOME.mkdir(exist_ok=True)
    identities = [{"name": "tests", "credentials": [KEYS], "actions": ["Admin", "Read", "List", "Write"]}]
    (HOME / "s3.json").write_text(json.dumps({"identities": identities}))
    options = {
        "dir": HOME,
        "ip": "127.0.0.1",
        "master.port": MASTER_PORT,
        "master.telemetry": "false",
        "master.volumeSizeLimitMB": 256,
        "volume.port": VOLUME_PORT,
        "volume.max": 32,
        "volume.minFreeSpace": "100MiB",
        "filer.port": FILER_PORT,
        "s3.port": PORT,
        "s3.port.iceberg": 0,
        "s3.config": HOME / "s3.json",
    }
    command = [program(), "server", "-s3", *(f"-{name}={value}" for name, value in options.items())]
    launch(HOME / "server", PORT, command, {})
    print(f"http://127.0.0.1:{PORT}")


def stop() -> None:
    end(HOME / "server", PORT)
    shutil.rmtree(HOME, ignore_errors=True)


if __name__ == "__main__":
    main(__doc__, start, stop)
