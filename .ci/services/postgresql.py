#!/usr/bin/env python3
"""Installs and starts a PostgreSQL server for the tests, on loopback, with TLS. Stopping it deletes its data."""

import os
import shutil
import subprocess
from pathlib import Path

from debian_service import home, install, main

PORT = 25432
USER, PASSWORD = "crawl", "made-up-password"
HOME = home("postgresql")
DATA = HOME / "data"
# PostgreSQL refuses to run as root.
OWNER = "postgres" if os.geteuid() == 0 else None


def program(name: str) -> Path | None:
    return max(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), default=None)


def run(*words: str | Path | None, check: bool = True) -> bool:
    command = [str(word) for word in words]
    done = subprocess.run(command, cwd=HOME, user=OWNER, capture_output=True, text=True, check=False)
    if check and done.returncode != 0:
        raise SystemExit(f"{command[0]} failed. Its files are in {HOME}.\n{done.stderr}")
    return done.returncode == 0


def is_running() -> bool:
    return DATA.exists() and run(program("pg_ctl"), "status", "-D", DATA, check=False)


def make_certificate(name: str, *options: str) -> None:
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
    run("openssl", "req", "-x509", *key, "-out", f"{name}.crt", "-subj", f"/CN={name}", "-days", "3650", *options)


def create() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    HOME.mkdir()
    if OWNER:
        shutil.chown(HOME, OWNER)
    make_certificate("authority")
    make_certificate("stranger")
    extensions = ["-addext", "subjectAltName=DNS:localhost", "-addext", "basicConstraints=CA:FALSE"]
    make_certificate("server", "-CA", "authority.crt", "-CAkey", "authority.key", *extensions)
    (HOME / "password").write_text(PASSWORD)
    options = ["--pwfile=password", "--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]
    run(program("initdb"), "-D", DATA, "-U", USER, *options)
    settings = {
        "listen_addresses": "127.0.0.1",
        "port": PORT,
        "unix_socket_directories": HOME,
        "fsync": "off",
        "ssl": "on",
        "ssl_cert_file": HOME / "server.crt",
        "ssl_key_file": HOME / "server.key",
    }
    with (DATA / "postgresql.conf").open("a") as file:
        file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())


def start() -> None:
    if not (program("initdb") and shutil.which("openssl")):
        install("postgresql", "openssl")
    if not is_running():
        create()
        run(program("pg_ctl"), "start", "--wait", "-D", DATA, "-l", HOME / "log")
    print(f"postgresql://{USER}:{PASSWORD}@127.0.0.1:{PORT}/postgres")


def stop() -> None:
    if is_running():
        run(program("pg_ctl"), "stop", "--wait", "-D", DATA, "-m", "fast")
    shutil.rmtree(HOME, ignore_errors=True)


if __name__ == "__main__":
    main(__doc__, start, stop)
