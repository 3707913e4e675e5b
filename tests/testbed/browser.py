"""The machine's own Chromium, with no way to any host but this one."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager

from playwright.sync_api import Page, expect, sync_playwright

from testbed.needs import require

OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


@contextmanager
def open_page() -> Iterator[Page]:
    """A script's error fails the test, as does what the page's security policy had to block."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    require(chromium, "needs Chromium")
    expect.set_options(timeout=30_000)
    errors: list[str] = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on("console", lambda said: errors.append(said.text) if "Policy" in said.text else None)
        yield page
    assert errors == []
