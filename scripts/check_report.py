# /// script
# dependencies = ["playwright"]
# ///
"""Opens reports in Debian's chromium: .tools/bin/uv run scripts/check_report.py REPORT...

Each must log nothing, request nothing, fit the window's width, and have its answers on the first
screen. A picture of that screen goes beside it.
"""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

SCREENS = {"wide": (1280, 720), "narrow": (390, 844)}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
FLAWS = {
    "it scrolls sideways": "document.documentElement.scrollWidth > innerWidth",
    "an image is broken": "[...document.images].some(one => !one.naturalWidth)",
    "a link leads nowhere": "[...document.links].some(one => !document.querySelector(one.hash))",
    "its answers pass the first screen": "document.querySelector('.answers')"
    "?.getBoundingClientRect().bottom > innerHeight",
}


def flaws_of(browser: Browser, report: Path, screen: str) -> Iterator[str]:
    width, height = SCREENS[screen]
    page, logged, requested = browser.new_page(), [], []
    page.set_viewport_size({"width": width, "height": height})
    page.on("console", lambda message: logged.append(message.text))
    page.on("pageerror", lambda error: logged.append(error.message))
    page.on("request", lambda request: requested.append(request.url))
    page.goto(report.as_uri())
    page.screenshot(path=report.with_name(f"{report.stem}-{screen}.png"))
    yield from (f"it logs {text}" for text in logged)
    yield from (f"it requests {url}" for url in requested[1:] if not url.startswith("data:"))
    yield from (flaw for flaw, script in FLAWS.items() if page.evaluate(script))


def main() -> None:
    if not (program := shutil.which("chromium")):
        sys.exit("As root, run: apt-get install chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=QUIET, chromium_sandbox=os.geteuid() != 0
        )
        flaws = [
            f"{name}, {screen}: {flaw}"
            for name in sys.argv[1:]
            for screen in SCREENS
            for flaw in flaws_of(browser, Path(name).resolve(), screen)
        ]
    sys.exit("\n".join(flaws) or 0)


if __name__ == "__main__":
    main()
