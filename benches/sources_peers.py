"""Reads a listing as a Scrapy spider would, and prints the links of the wanted rows: sources_peers.py FORMAT URL"""

import csv
import io
import sys
from collections.abc import Callable, Iterator
from typing import BinaryIO
from urllib.request import urlopen

from lxml import etree
from parsel import Selector

Rows = Iterator[tuple[str | None, str | None]]


def html_rows(body: BinaryIO) -> Rows:
    for row in Selector(body.read().decode()).css("tr"):
        yield row.css("td.status::text").get(), row.css("a::attr(href)").get()


def xml_rows(body: BinaryIO) -> Rows:
    for _, row in etree.iterparse(body, tag="row"):
        yield row.findtext("status"), row.findtext("link")
        row.clear()


def csv_rows(body: BinaryIO) -> Rows:
    for row in csv.DictReader(io.TextIOWrapper(body, "utf-8", newline="")):
        yield row["status"], row["link"]


if __name__ == "__main__":
    readers: dict[str, Callable[[BinaryIO], Rows]] = {"html": html_rows, "xml": xml_rows, "csv": csv_rows}
    for status, link in readers[sys.argv[1]](urlopen(sys.argv[2])):
        if status == "open":
            print(link)
