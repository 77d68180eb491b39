"""Real clients, for the tests beside this file. The first argument names a function, and the others are passed to it."""

import json
import os
import shutil
import sys
import time
from collections.abc import Callable
from typing import Any

PROJECT = "kingfisher"
PATIENCE_SECONDS = 90


def scrapyd(url: str) -> object:
    """Runs the spider `demo` through one client, and looks at it through both."""
    import requests
    from prometheus_client.parser import text_string_to_metric_families
    from scrapyd_api import ScrapydAPI
    from scrapyd_client import ScrapydClient
    from scrapyd_client.exceptions import ErrorResponse

    client, api = ScrapydClient(url, "user", "password"), ScrapydAPI(url, auth=("user", "password"))
    job = api.schedule(PROJECT, "demo", settings={"DOWNLOAD_DELAY": 0.001, "LOG_LEVEL": "DEBUG"}, steps="compile")
    deadline = time.monotonic() + PATIENCE_SECONDS
    while client.status(job)["currstate"] != "finished" and time.monotonic() < deadline:
        time.sleep(0.05)
    try:
        refusal = client.schedule(PROJECT, "nothing")
    except ErrorResponse as error:
        refusal = str(error)
    metrics = text_string_to_metric_families(requests.get(f"{url}/metrics", auth=client.auth).text)
    return {
        "projects": client.projects(),
        "spiders": client.spiders(PROJECT, "dem?"),
        "state": api.job_status(PROJECT, job),
        "cancelled": api.cancel(PROJECT, job),
        "finished": client.daemonstatus()["finished"],
        "refusal": refusal,
        "counted": [sample.labels for family in metrics for sample in family.samples if sample.value],
    }


def log(url: str) -> object:
    """What the Data Registry reads from a job's log."""
    import requests
    from scrapyloganalyzer import ScrapyLogFile

    parsed = ScrapyLogFile("", requests.get(url).text)
    categories = parsed.logparser["log_categories"]
    return {
        "reason": parsed.logparser["finish_reason"],
        "files": parsed.item_counts["File"] + parsed.item_counts["FileItem"],
        "error_rate": parsed.error_rate,
        "errors": categories["error_logs"]["details"],
        "invalid": parsed.logparser["crawler_stats"]["invalid_json_count"],
        "arguments": parsed.spider_arguments,
    }


def page(url: str, screenshot: str = "") -> object:
    """Watches a running job finish, without reloading, and follows its links. It prints a line once it is watching."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        tab = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[only_loopback]).new_page()
        tab.set_default_timeout(PATIENCE_SECONDS * 1000)
        errors: list[str] = []
        tab.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        tab.goto(url)
        tab.wait_for_selector("#running progress")
        if screenshot:
            tab.screenshot(path=screenshot, full_page=True)
        print("watching", file=sys.stderr, flush=True)
        tab.wait_for_selector("#finished .complete")
        seen: dict[str, object] = {"cells": tab.locator("#finished td").all_inner_texts()}
        for link in ("log", "report"):
            with tab.expect_navigation():
                tab.get_by_role("link", name=link).click()
            seen[link] = tab.inner_text("body")
            tab.goto(url)
        return {**seen, "errors": errors}


def bucket() -> Any:
    import boto3

    found = boto3.resource("s3", endpoint_url=os.environ["AWS_ENDPOINT_URL"], region_name="us-east-1").Bucket("crawl")
    if found.creation_date is None:
        try:
            found.create()
        except (found.meta.client.exceptions.BucketAlreadyExists, found.meta.client.exceptions.BucketAlreadyOwnedByYou):
            pass
    return found


def objects(prefix: str) -> object:
    """The text of each object under a prefix, by the rest of its key."""
    listed = bucket().objects.filter(Prefix=prefix)
    return {item.key.removeprefix(prefix): item.get()["Body"].read().decode() for item in listed}


def remove(*keys: str) -> object:
    for key in keys:
        bucket().Object(key).delete()
    return None


if __name__ == "__main__":
    functions: list[Callable[..., object]] = [scrapyd, log, page, objects, remove]
    json.dump(next(f for f in functions if f.__name__ == sys.argv[1])(*sys.argv[2:]), sys.stdout)
