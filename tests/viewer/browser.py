"""Drives explorers in Chromium, in a real JupyterLab or as exported pages. Benchmarks use it too."""

import ast
import io
import json
import os
import secrets
import shutil
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import numpy as np
from PIL import Image
from playwright.sync_api import sync_playwright

FLAGS = (
    "--use-gl=angle --use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic --no-first-run "
    "--disable-background-networking --disable-component-update --disable-sync "
    "--disable-gpu-compositing"  # with no GPU, compositing through SwiftShader is the slower way
)
VIEWPORT = {"width": 1366, "height": 900}
TIMEOUT_MS = 90_000
SETTINGS = {
    "@jupyterlab/apputils-extension:notification": {"fetchNews": "false", "checkForUpdates": False},
}


class Card:
    """One explorer on a page. Panels are named by title, or numbered among the globes; x and y run 0 to 1."""

    def __init__(self, root):
        self.root, self.page = root, root.page
        self.settle()

    def settle(self):
        """Waits until the last request is answered and drawn."""
        self.root.evaluate(
            """async (card) => {
                for (let calm = 0, start = Date.now(); calm < 3; ) {
                    await new Promise(requestAnimationFrame);
                    calm = card.getAttribute("aria-busy") === "false" ? calm + 1 : 0;
                    if (Date.now() - start > 60000) throw new Error("still busy: " + card.innerText);
                }
            }"""
        )
        return self

    def canvas(self, panel=0):
        if isinstance(panel, int):
            return self.root.locator("canvas").nth(panel)
        return self.root.get_by_role("img", name=panel, exact=True)

    def pixels(self, panel=0):
        """A screenshot of one globe or chart, (H, W, 3), as ints."""
        return np.asarray(Image.open(io.BytesIO(self.canvas(panel).screenshot())).convert("RGB")).astype(int)

    def screenshot(self, path=None):
        return self.root.screenshot(path=path)

    def text(self, part="card"):
        """The text of the "card", or of its "message", "error", "tooltip", "notice", "figure" (scores)..."""
        nodes = self.root if part == "card" else self.root.locator(f".sv-{part}")
        return "\n".join(nodes.all_inner_texts())

    def hover(self, panel, x, y):
        self.canvas(panel).scroll_into_view_if_needed()
        self.page.mouse.move(*self._at(panel, x, y))

    def click(self, panel, x, y):
        self.hover(panel, x, y)
        self.page.mouse.down()
        self.page.mouse.up()
        self._leave()

    def drag(self, panel, start, end, steps=6):
        self.hover(panel, *start)
        self.page.mouse.down()
        self.page.mouse.move(*self._at(panel, *end), steps=steps)
        self.page.mouse.up()
        self._leave()

    def press(self, label):
        """Clicks a button, a segment of a choice, or a switch."""
        button = self.root.get_by_role("button", name=label, exact=True)
        button.or_(self.root.get_by_role("switch", name=label, exact=True)).click()
        self._leave()

    def slide(self, label, value):
        self.root.get_by_role("slider", name=label, exact=True).fill(str(value))
        self.settle()

    def choose(self, label, option):
        """Picks from a menu."""
        self.root.get_by_role("combobox", name=label, exact=True).select_option(label=option)
        self.settle()

    def _at(self, panel, x, y):
        box = self.canvas(panel).bounding_box()
        return box["x"] + x * box["width"], box["y"] + y * box["height"]

    def _leave(self):
        self.page.mouse.move(0, 0)
        self.settle()


class Lab:
    """A notebook of one cell, open in JupyterLab."""

    def __init__(self, page):
        self.page = page
        self.cards = page.locator(".jp-Notebook .sv-card")

    def run(self, code):
        """Runs the cell with new code, which replaces its outputs."""
        error = self.page.evaluate(
            """async (code) => {
                const notebook = jupyterapp.shell.currentWidget.content, cell = notebook.widgets[0].model;
                notebook.activeCellIndex = 0;
                cell.sharedModel.setSource(code);
                await jupyterapp.commands.execute("notebook:run-cell");
                return cell.outputs.toJSON().find((output) => output.traceback)?.traceback.join("\\n");
            }""",
            code,
        )
        assert not error, error

    def show(self, code):
        """Runs code that displays an explorer, and returns its card."""
        self.run(code)
        return Card(self.cards.first)

    def value(self, expression, code=""):
        """Runs `code` and evaluates `expression` (to a literal) in the kernel, leaving the cell as it is."""
        reply = self.page.evaluate(
            """async ([code, value]) => {
                const { kernel } = jupyterapp.shell.currentWidget.sessionContext.session;
                const request = kernel.requestExecute({ code, silent: true, user_expressions: { value } });
                return (await request.done).content;
            }""",
            [code, f"repr(({expression}))"],
        )
        reply = reply["user_expressions"]["value"] if reply["status"] == "ok" else reply
        assert reply["status"] == "ok", "\n".join(reply["traceback"])
        return ast.literal_eval(ast.literal_eval(reply["data"]["text/plain"]))

    def do(self, code):
        """Runs code in the kernel, leaving the cell as it is."""
        self.value("None", code)

    def start(self, code):
        """Like `do`, without waiting for the end."""
        kernel = "jupyterapp.shell.currentWidget.sessionContext.session.kernel"
        self.page.evaluate(f"code => void {kernel}.requestExecute({{ code, silent: true }})", code)

    def wait_until(self, expression):
        """Waits for something to become true in the kernel."""
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not self.value(f"bool({expression})"):
            assert time.monotonic() < deadline, expression
            self.page.wait_for_timeout(100)

    def command(self, name, **arguments):
        self.page.evaluate(
            "async ([n, a]) => { await jupyterapp.commands.execute(n, a); }", [name, arguments]
        )

    def theme(self, dark):
        self.command("apputils:change-theme", theme=f"JupyterLab {'Dark' if dark else 'Light'}")
        self.page.wait_for_selector(f"body[data-jp-theme-light='{str(not dark).lower()}']", state="attached")
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")

    def clear(self):
        self.command("notebook:clear-all-cell-outputs")

    def wait_for_kernel(self):
        self.page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        self.page.wait_for_selector("#jupyterlab-splash", state="detached")


@contextmanager
def chromium(*flags):
    """The Chromium on PATH, or else Playwright's own."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[*FLAGS.split(), *flags]
        )
        try:
            yield browser
        finally:
            browser.close()


def private_jupyter(folder, settings=None):
    """An environment in which Jupyter keeps its settings and runtime files under `folder`."""
    for plugin, values in (settings or {}).items():
        path = folder / "config/lab/user-settings" / f"{plugin.replace(':', '/')}.jupyterlab-settings"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(values))
    places = {"JUPYTER_CONFIG_DIR": "config", "JUPYTER_DATA_DIR": "data", "JUPYTER_RUNTIME_DIR": "runtime"}
    return {**os.environ, "IPYTHONDIR": str(folder / "ipython"), "OMP_WAIT_POLICY": "PASSIVE"} | {
        k: str(folder / v) for k, v in places.items()
    }


@contextmanager
def jupyter_server(command, folder, settings=None):
    """Starts a Jupyter server on a free local port, and yields its address and its token."""
    token = secrets.token_hex(16)
    flags = ["--no-browser", "--ip=127.0.0.1", "--expose-app-in-browser", "--ServerApp.port_retries=200"]
    with (folder / "server.log").open("w") as log:
        environment = private_jupyter(folder, settings) | {"JUPYTER_TOKEN": token}
        server = subprocess.Popen([*command, *flags], cwd=folder, env=environment, stdout=log, stderr=log)
    try:
        deadline = time.monotonic() + TIMEOUT_MS / 1000
        while not (found := list(folder.glob("runtime/jpserver-*-open.html"))):
            assert server.poll() is None and time.monotonic() < deadline, (folder / "server.log").read_text()
            time.sleep(0.1)
        about = found[0].with_name(found[0].name.replace("-open.html", ".json"))
        yield json.loads(about.read_text())["url"], token
    finally:
        server.terminate()
        server.wait(30)


@contextmanager
def serving(browser, command, folder, path, settings=None, wait=True, **options):
    """A `Lab` on `path` of a new server, cut off from all else."""
    with (
        jupyter_server(command, folder, settings) as (address, token),
        browser.new_context(**{"viewport": VIEWPORT, **options}) as context,
    ):
        context.set_default_timeout(TIMEOUT_MS)
        context.route(lambda url: not url.startswith((address, "blob:")), lambda route: route.abort())
        lab = Lab(context.new_page())
        lab.page.goto(f"{address}{path}?token={token}")
        if wait:
            lab.wait_for_kernel()
        yield lab


def write_notebook(folder, code=""):
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}}
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)], metadata=kernel)
    nbformat.write(notebook, folder / "test.ipynb")


@contextmanager
def jupyter_lab(browser, folder, **options):
    """A `Lab` with `np`, `so3` and `sphereviz` imported. `options` go to the browser's context."""
    write_notebook(folder)
    command = [sys.executable, "-m", "jupyterlab", "--allow-root"]
    with serving(browser, command, folder, "lab/tree/test.ipynb", SETTINGS, **options) as lab:
        lab.run("import numpy as np, so3uformer as so3, sphereviz")
        yield lab


def offline_page(browser, path, dark=False, **options):
    """The `Card` of an exported page, and a list that collects its script errors and network requests."""
    context = browser.new_context(
        **{"viewport": VIEWPORT, "color_scheme": "dark" if dark else "light", **options}
    )
    context.set_default_timeout(TIMEOUT_MS)
    faults, address = [], path.resolve().as_uri()
    context.route(lambda url: url != address, lambda route: (faults.append(route.request.url), route.abort()))
    page = context.new_page()
    page.on("pageerror", faults.append)
    page.goto(address)
    return Card(page.locator(".sv-card")), faults


@contextmanager
def static_host(folder):
    """The address of a server that sends files, and no special headers."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


@contextmanager
def visiting(browser, address, path, **options):
    """A page of a site. A script error, or a request to anywhere else, fails the test."""
    faults = []
    with browser.new_context(**{"viewport": VIEWPORT, **options}) as context:
        context.set_default_timeout(TIMEOUT_MS)
        context.route(
            lambda url: not url.startswith((address, "blob:")),
            lambda route: (faults.append(route.request.url), route.abort()),
        )
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.goto(address + path)
        yield page
    assert not faults


def live_card(page):
    """The card of a live page, once its models run."""
    page.wait_for_function("window.session?.backend || window.session?.hasFailed")
    card = Card(page.locator(".sv-card"))
    assert not card.text("error"), card.text("error")
    return card


def bytes_sent(page):
    return page.evaluate(
        "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0)"
    )
