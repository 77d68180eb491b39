#!/usr/bin/env python3
"""Installs and starts a RabbitMQ broker for the tests, on loopback. Killing it keeps its data, and stopping doesn't."""

import os
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

from debian_service import home, install, main

PORT, NODE_PORT, PORT_MAPPER_PORT = 25673, 25674, 25675
HOME = home("rabbitmq")
SERVER = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
PATIENCE_SECONDS = 180
ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "HOME": str(HOME),
    "LANG": "C.UTF-8",
    "ERL_EPMD_ADDRESS": "127.0.0.1",
    "ERL_EPMD_PORT": str(PORT_MAPPER_PORT),
    "RABBITMQ_NODENAME": "crawl-test@localhost",
    "RABBITMQ_NODE_IP_ADDRESS": "127.0.0.1",
    "RABBITMQ_NODE_PORT": str(PORT),
    "RABBITMQ_DIST_PORT": str(NODE_PORT),
    "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}",
    "RABBITMQ_CONF_ENV_FILE": str(HOME / "rabbitmq-env.conf"),
    "RABBITMQ_CONFIG_FILE": str(HOME / "rabbitmq.conf"),
    "RABBITMQ_ENABLED_PLUGINS_FILE": str(HOME / "plugins"),
    "RABBITMQ_MNESIA_BASE": str(HOME / "data"),
    "RABBITMQ_LOG_BASE": str(HOME / "log"),
}


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def launch(name: str, port: int, command: list[str]) -> None:
    """Starts a process in a group of its own, unless its port is open, and waits until that is."""
    if is_listening(port):
        return
    with (HOME / f"{name}.out").open("w") as out:
        process = subprocess.Popen(
            command, cwd=HOME, env=ENVIRONMENT, stdin=subprocess.DEVNULL, stdout=out, stderr=out, start_new_session=True
        )
    (HOME / f"{name}.pid").write_text(str(process.pid))
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_listening(port):
        if process.poll() is not None or time.monotonic() > deadline:
            raise SystemExit(f"The {name} didn't start: see {out.name}")
        time.sleep(0.1)


def end(name: str, port: int) -> None:
    record = HOME / f"{name}.pid"
    # With the port closed, the number may be another process's by now.
    if record.exists() and is_listening(port):
        os.killpg(int(record.read_text()), signal.SIGKILL)
        while is_listening(port):
            time.sleep(0.05)
    record.unlink(missing_ok=True)


def start() -> None:
    if not SERVER.exists():
        install("rabbitmq-server")
    HOME.mkdir(exist_ok=True)
    launch("mapper", PORT_MAPPER_PORT, ["epmd"])
    launch("broker", PORT, [str(SERVER)])
    print(f"amqp://guest:guest@127.0.0.1:{PORT}")


def kill() -> None:
    end("broker", PORT)


def stop() -> None:
    kill()
    end("mapper", PORT_MAPPER_PORT)
    shutil.rmtree(HOME, ignore_errors=True)


if __name__ == "__main__":
    main(__doc__, start, kill, stop)
