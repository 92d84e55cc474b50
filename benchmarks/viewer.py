"""Time the explorers in a real JupyterLab: the first picture, an update, and the demo's frame rate.

Run with `python -m benchmarks.viewer` from the repository's root. Headless Chromium draws in software, on the
same cores as the kernel, so a user with a graphics card sees better figures.
"""

import tempfile
import time
from pathlib import Path
from statistics import median

from tests.viewer.browser import Lab, chromium, jupyter_lab

# How each is made, and a change of state that depends on a counter i.
EXPLORERS = {
    "show, rank 7": ("show(np.zeros(163842))", "w.values = np.full(163842, i / 9)"),
    "area_weights": ("area_weights()", "w.rank = 2 + i % 2"),
    "gauge": ("gauge()", "w.dial = 10 * i + 5"),
    "attention": ("attention()", "w.node = 50 * i"),
    "scales": ("scales(page='resampling')", "w.sigma = 0.05 * (i + 1)"),
    "rotation": ("rotation()", "w.roll = 10 * i + 5"),
    "upright": ("upright()", "w.roll = 10 * i + 5"),
    "digits": ("digits()", "w.roll = 10 * i + 5"),
    "harmonics": ("harmonics()", "w.roll = 10 * i + 5"),
    "convolution": ("convolution()", "w.width = 11 + i"),
    "equivariance": ("equivariance()", "w.roll = 10 * i + 5"),
    "training": ("training(run)", "w(run)"),
}
SHORT_RUN = "run = so3.train(so3.build('paper', 'tiny'), so3.Rooms(8), steps=2, progress=False)"

TIME_THE_MODELS = """
import time
forward, draws = [], []
def timed(function, log):
    def wrapper(*arguments):
        start = time.perf_counter()
        result = function(*arguments)
        log.append((start, time.perf_counter() - start))
        return result
    return wrapper
for model in w.models.values():
    model.predict = timed(model.predict, forward)
w._redraw = timed(w._redraw, draws)
"""

# From the request to the kernel until the picture is on the screen. Reading a pixel waits for the GPU.
REPAINT = """async (code) => {
    const kernel = jupyterapp.shell.currentWidget.sessionContext.session.kernel;
    const plot = document.querySelector(".js-plotly-plot"), card = document.querySelector(".sv-card");
    const start = performance.now();
    const drawn = new Promise((done) => {
        const watch = new MutationObserver(() => card.ariaBusy === "false" && done(watch.disconnect()));
        if (plot) ["plotly_restyle", "plotly_update"].forEach((event) => plot.once(event, done));
        else watch.observe(card, { attributes: true });
    });
    kernel.requestExecute({ code, silent: true });
    await drawn;
    await new Promise(requestAnimationFrame);
    await createImageBitmap((plot ?? card).querySelector("canvas"));
    return performance.now() - start;
}"""


def repaint(lab: Lab, change: str) -> float:
    """Milliseconds for a change, with background work done between the timings."""
    times = []
    for i in range(5):
        lab.do("getattr(w, 'finish', int)()")
        lab.page.wait_for_timeout(200)
        times.append(lab.page.evaluate(REPAINT, f"i = {i}; {change}"))
    return median(times)


def time_explorers(lab: Lab) -> None:
    print(f"{'':14}{'first picture':>16}{'a second one':>16}{'update':>12}")
    lab.do(SHORT_RUN)
    for name, (call, change) in EXPLORERS.items():
        seconds = []
        for _ in range(2):
            lab.clear()
            start = time.perf_counter()
            lab.run(f"w = sphereviz.{call}; w")
            lab.cards.locator("canvas[width]").first.wait_for()
            seconds.append(time.perf_counter() - start)
        print(f"{name:14}{seconds[0]:14.2f} s{seconds[1]:14.2f} s{repaint(lab, change):9.0f} ms")


def time_the_demo(lab: Lab, scene: str) -> None:
    card = lab.show(f"w = sphereviz.rotation({scene}).finish(); w")
    lab.do(TIME_THE_MODELS)
    card.root.get_by_role("button", name="Play").click()
    lab.page.wait_for_timeout(6000)
    card.press("Pause")
    report(f"rotation({scene}), playing", *lab.value("forward, draws"))
    lab.clear()
    lab.do("forward.clear(); draws.clear()\nfor i in range(30): w.roll = 5 * i + 1")
    report(f"rotation({scene}), with nothing drawn", *lab.value("forward, draws"))
    lab.do("for model in w.models.values(): del model.predict")


def report(name: str, forward: list[tuple[float, float]], draws: list[tuple[float, float]]) -> None:
    """Both logs hold starts and durations. The first and last frames are left out."""
    start, stop, count = draws[1][0], draws[-1][0], len(draws) - 2
    models, counted = 0.0, start
    for at, seconds in sorted(call for call in forward if start <= call[0] < stop):  # they may overlap
        models += max(0.0, at + seconds - max(at, counted))
        counted = max(counted, at + seconds)
    outside = 1 - models / (stop - start)
    print(f"{name}: {count / (stop - start):.1f} frames a second, {outside:.0%} outside the forward passes")


def compare_with_plotly(lab: Lab, rank: int) -> None:
    lab.do(f"import plotly.graph_objects as go; x = so3.icosphere({rank}).points[:, 1].astype('f4')")
    lab.show("w = sphereviz.show(x, height=400); w")
    ours = repaint(lab, "w.values = np.sin((i + 2) * x)")
    lab.run("w = go.FigureWidget(sphereviz.to_plotly(x)); w")
    lab.page.locator(".js-plotly-plot canvas").first.wait_for()
    lab.page.wait_for_timeout(2000)
    theirs = repaint(lab, "w.data[0].intensity = np.sin((i + 2) * x)")
    print(f"repaint at rank {rank}: {ours:.0f} ms; plotly's FigureWidget: {theirs / ours:.1f} times as long")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as folder,
        chromium() as browser,
        jupyter_lab(browser, Path(folder)) as lab,
    ):
        time_explorers(lab)
        for scene in ("", "'hotel_room'"):
            time_the_demo(lab, scene)
        for rank in (4, 7):
            compare_with_plotly(lab, rank)


if __name__ == "__main__":
    main()
