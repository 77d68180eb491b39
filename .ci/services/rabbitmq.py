#!/usr/bin/env python3
"""Installs and starts a RabbitMQ broker for the tests, on loopback. Killing it keeps its data, and stopping doesn't."""

import os
import shutil
from pathlib import Path

from debian_service import end, home, install, launch, main

PORT, NODE_PORT, PORT_MAPPER_PORT = 25673, 25674, 25675
HOME = home("rabbitmq")
SERVER = Path("/usr/lib/rabbitmq/bin/rabbitmq-server")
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


def start() -> None:
    if not SERVER.exists():
        install("rabbitmq-server")
    HOME.mkdir(exist_ok=True)
    launch(HOME / "mapper", PORT_MAPPER_PORT, ["epmd"], ENVIRONMENT)
    launch(HOME / "broker", PORT, [str(SERVER)], ENVIRONMENT)
    print(f"amqp://guest:guest@127.0.0.1:{PORT}")


def kill() -> None:
    end(HOME / "broker", PORT)


def stop() -> None:
    kill()
    end(HOME / "mapper", PORT_MAPPER_PORT)
    shutil.rmtree(HOME, ignore_errors=True)


if __name__ == "__main__":
    main(__doc__, start, kill, stop)
