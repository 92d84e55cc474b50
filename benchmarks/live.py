"""Time the site's live demo in Chromium: `python -m benchmarks.live [FOLDER THAT HOLDS demo.html]`."""

import sys
import tempfile
from pathlib import Path

from scripts.site.live import write_live
from tests.viewer.browser import bytes_sent, chromium, live_card, static_host, visiting

SECONDS = 15
FIRST_PICTURE = """new MutationObserver(() => {
    if (document.querySelector(".sv-card")?.ariaBusy === "false") window.shownAt ??= performance.now();
}).observe(document, { subtree: true, attributes: true })"""


def measure(folder: Path) -> None:
    with chromium() as browser, static_host(folder) as address, visiting(browser, address, "") as page:
        page.add_init_script(FIRST_PICTURE)
        page.goto(f"{address}demo.html")
        card = live_card(page)
        print(f"first picture after {page.evaluate('shownAt') / 1000:.2f} s")
        print(f"models ready after {page.evaluate('performance.now()') / 1000:.1f} s")
        print(f"{bytes_sent(page) / 1e6:.1f} MB sent; {card.text('notice')}")
        page.get_by_role("button", name="Play").click()
        page.wait_for_timeout(5000)  # the browser is still compiling
        before = page.evaluate("session.updates")
        page.wait_for_timeout(1000 * SECONDS)
        print(f"{(page.evaluate('session.updates') - before) / SECONDS:.2f} updates a second while it plays")
        page.get_by_role("button", name="Pause").click()
        card.settle()
        undrawn = """async () => {
            const start = performance.now();
            for (let roll = 1; roll <= 20; roll++) await session.explorer.draw({ ...session.state, roll });
            return 20000 / (performance.now() - start);
        }"""
        print(f"{page.evaluate(undrawn):.2f} with nothing drawn")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            write_live(Path(scratch))
        measure(Path([*sys.argv[1:], scratch][0]))
