#!/usr/bin/env python3
"""Installs and starts PostgreSQL and RabbitMQ for the tests, on loopback. Stopping them deletes their data."""

import postgresql
import rabbitmq
from debian_service import main


def start() -> None:
    postgresql.start()
    rabbitmq.start()


def stop() -> None:
    postgresql.stop()
    rabbitmq.stop()


if __name__ == "__main__":
    main(__doc__, start, stop)
